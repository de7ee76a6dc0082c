// usage: mixed MODE CPU_SECONDS
// Keeps busy in a frameless Go leaf ("leaf"), in the runtime ("runtime"), on the system stack
// ("callers"), or in C that calls back into Go ("cgo").
package main

/*
#cgo CFLAGS: -O2 -fomit-frame-pointer
extern void goCallback(void);

static __attribute__((noinline)) void c_leaf(void)
{
	for (long i = 0; i < 1000000; i++)
		__asm__ volatile("" : : "r"(i));
}

static __attribute__((noinline)) void c_middle(void)
{
	c_leaf();
	goCallback();
	__asm__ volatile("");
}
*/
import "C"

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var sink int
var kept map[int]string

//go:noinline
func leaf() {
	for i := 0; i < 100000; i++ {
		sink += i
	}
}

//go:noinline
func middle() {
	leaf()
	sink++
}

//export goCallback
func goCallback() {
	middle()
}

//go:noinline
func grow(depth int) int {
	if depth == 0 {
		return time.Now().Nanosecond()
	}
	return grow(depth-1) + 1
}

// Collects garbage, grows stacks, schedules, and reads the clock through the vdso.
func churn() {
	done := make(chan int)
	kept = map[int]string{}
	for i := 0; i < 1000; i++ {
		kept[i] = strconv.Itoa(i)
		go func() { done <- grow(100) }()
		sink += <-done
	}
	runtime.GC()
}

func trace() {
	var callers [8]uintptr
	for i := 0; i < 1000; i++ {
		sink += runtime.Callers(0, callers[:])
	}
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func main() {
	modes := map[string]func(){"leaf": middle, "runtime": churn, "callers": trace, "cgo": func() { C.c_middle() }}
	seconds, _ := strconv.ParseFloat(os.Args[2], 64)
	for cpuSeconds() < seconds {
		modes[os.Args[1]]()
	}
}
