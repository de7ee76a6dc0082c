// Go for others to link: Work > [step] > churn.
package main

import "C"

//go:noinline
func churn(total int) int {
	for i := 0; i < 1000000; i++ {
		total = total*31 + i
	}
	return total
}

func step(total int) int {
	return churn(total) + 1
}

//export Work
//go:noinline
func Work(total int) int {
	return step(total)
}

func main() { Work(0) }
