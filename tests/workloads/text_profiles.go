// Writes each of Go's profiles twice into the current folder: NAME.pb.gz, and NAME.txt with debug=1.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

var shelves [][]byte

//go:noinline
func stock(size int) {
	shelves = append(shelves, make([]byte, size))
}

//go:noinline
func park(started *sync.WaitGroup, never chan int) {
	started.Done()
	<-never
}

//go:noinline
func hold(door *sync.Mutex, done *sync.WaitGroup) {
	for i := 0; i < 20; i++ {
		door.Lock()
		time.Sleep(200 * time.Microsecond)
		door.Unlock()
	}
	done.Done()
}

func write(name, ending string, debug int) {
	file, err := os.Create(name + ending)
	if err == nil {
		err = pprof.Lookup(name).WriteTo(file, debug)
	}
	if err != nil {
		panic(err)
	}
}

func main() {
	var group sync.WaitGroup
	var door sync.Mutex

	runtime.SetBlockProfileRate(1)
	runtime.SetMutexProfileFraction(1)
	for i := 0; i < 200; i++ {
		stock(100000)
	}
	group.Add(3 + 8)
	pprof.Do(context.Background(), pprof.Labels("shelf", "top \"left\""), func(context.Context) {
		for i := 0; i < 3; i++ {
			go park(&group, make(chan int))
		}
	})
	for i := 0; i < 8; i++ {
		go hold(&door, &group)
	}
	group.Wait()
	runtime.GC()
	runtime.GC()
	for _, name := range []string{"goroutine", "heap", "mutex", "block"} {
		write(name, ".txt", 1)
		write(name, ".pb.gz", 0)
	}
}
