package main

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// report prints the outcome, and returns an error for each broken promise.
func (r *run) report(sending, total time.Duration) error {
	lost, err := r.book.audit()
	t := r.book.tally()
	fmt.Printf("  sent %d, received %d (%d acked, %d in the failure queue), duplicated %d, lost %d\n",
		t.confirmed, t.received(), t.acked, t.parked, t.duplicated, lost)
	fmt.Printf("  retried %d, rejected %d, postponed %d\n", t.retried, t.rejected, t.postponed)

	var kinds []string
	for f := range faultKinds {
		kinds = append(kinds, fmt.Sprintf("%v %d", f, r.caused[f]))
	}
	fmt.Printf("  faults %d (%s)\n", r.faultsDone.Load(), strings.Join(kinds, ", "))

	for _, c := range []*child{r.sender, r.survivor} {
		early, late, ok := c.trend.earlyAndLate()
		if !ok {
			fmt.Printf("  %s: too short a run to judge growth\n", c.role.Name)
			continue
		}
		fmt.Printf("  %s: early %v, late %v\n", c.role.Name, early, late)
		if late.outgrew(early) {
			err = errors.Join(err, fmt.Errorf("the %s grew", c.role.Name))
		}
	}
	fmt.Printf("  took %v, of which sending %v\n", total.Round(time.Second), sending.Round(time.Second))
	return err
}
