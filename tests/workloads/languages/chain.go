// usage: chain ROUNDS. Spends its time in main > (*till).ring > [mix] > hot.
package main

import (
	"os"
	"strconv"
)

type till struct{ total int }

//go:noinline
func hot(total int) int {
	for i := 0; i < 1000000; i++ {
		total = total*31 + i
	}
	return total
}

func mix(total int) int {
	return hot(total) + 1 // the call of hot
}

//go:noinline
func (t *till) ring() {
	t.total = mix(t.total) // the call of mix
}

func main() {
	rounds, _ := strconv.Atoi(os.Args[1])
	var t till
	for i := 0; i < rounds; i++ {
		t.ring()
	}
}
