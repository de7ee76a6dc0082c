/* usage: embeds_jvm LIBJVM. Starts a JVM, prints a line, and spins until SIGQUIT ends it with
 * status 3. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { JNI_VERSION_1_8 = 0x10008 };

/* JavaVMInitArgs */
struct jvm_arguments {
	int version, option_count;
	void *options;
	unsigned char ignores_unknown;
};

static void quit(int signal)
{
	_exit(3);
}

int main(int argc, char **argv)
{
	void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
	int (*create)(void **, void **, void *) =
		library ? dlsym(library, "JNI_CreateJavaVM") : NULL;
	void *jvm, *environment;

	if (!create || create(&jvm, &environment, &(struct jvm_arguments){JNI_VERSION_1_8}))
		return 1;
	signal(SIGQUIT, quit);
	puts("started");
	fflush(stdout);
	for (;;)
		getppid();
}
