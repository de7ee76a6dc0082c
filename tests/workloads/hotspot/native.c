/* The C half of Native.java. */
#include <jni.h>

static __attribute__((noinline)) void burn(void)
{
	for (volatile int i = 0; i < 20000; i++)
		continue;
}

JNIEXPORT void JNICALL Java_Native_spin(JNIEnv *env, jclass class)
{
	burn();
	__asm__ volatile(""); /* so that this frame stays */
}

JNIEXPORT void JNICALL Java_Native_down(JNIEnv *env, jclass class)
{
	(*env)->CallStaticVoidMethod(env, class,
				     (*env)->GetStaticMethodID(env, class, "up", "()V"));
	__asm__ volatile("");
}
