/* The native half of Native.java. */
#include <jni.h>

static __attribute__((noinline)) void burn()
{
	for (volatile int i = 0; i < 20000; i++)
		continue;
}

extern "C" JNIEXPORT void JNICALL Java_Native_spin(JNIEnv *env, jclass type)
{
	burn();
	__asm__ volatile(""); /* so that this frame stays */
}

extern "C" JNIEXPORT void JNICALL Java_Native_down(JNIEnv *env, jclass type)
{
	env->CallStaticVoidMethod(type, env->GetStaticMethodID(type, "up", "()V"));
	__asm__ volatile("");
}
