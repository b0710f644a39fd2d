package taskhub_test

import (
	"context"
	"fmt"

	"github.com/leasehub/leasehub/internal/testing/example"
	"github.com/leasehub/leasehub/taskhub"
)

// A signal that seems lost may have been sent under a name that the workflow does not read.
func ExampleUnreadSignal() {
	hub, stop := example.Hub()
	defer stop()

	for _, signal := range example.Must(hub.Status(context.Background(), "order-17")).Unread {
		switch {
		case signal.SetAside:
			fmt.Println(signal.Name, "does not decode:", signal.Cause)
		case signal.Waiting:
			fmt.Println(signal.Name, "is kept for the next run")
		default:
			fmt.Println(signal.Name, "is unread since", signal.Time)
		}
	}
}

// A workflow can complete although a call failed, if its code never asked for the result.
func ExampleUnawaited() {
	hub, stop := example.Hub()
	defer stop()

	for _, call := range example.Must(hub.Status(context.Background(), "order-17")).Unawaited {
		fmt.Println(call.Name, "failed unnoticed:", call.Failure)
	}
}

// A status says why an instance is not moving.
func ExampleStatus_stuck() {
	hub, stop := example.Hub()
	defer stop()

	switch s := example.Must(hub.Status(context.Background(), "order-17")); {
	case s.Held != "":
		fmt.Println("it waits for a pause or a deploy to end:", s.Held)
	case s.Blocked != "":
		fmt.Println("it needs a fix:", s.Blocked)
	case s.RetryDrops != "":
		fmt.Println("it failed, and a retry would drop the step", s.RetryDrops)
	}
}

// A status leads to the runs that came before this one.
func ExampleStatus_earlierRuns() {
	hub, stop := example.Hub()
	defer stop()
	ctx := context.Background()

	s := example.Must(hub.Status(ctx, "order-17"))
	if s.RerunOf != "" {
		fmt.Println("it is a rerun of", s.RerunOf)
	}
	if s.Earlier != "" {
		failed := example.Must(hub.Status(ctx, s.Earlier))
		fmt.Println("an earlier run of", failed.FormerID, "failed:", failed.Failure)
	}
}

// A history shows which activities were slow, or needed several attempts.
func ExampleEvent() {
	hub, stop := example.Hub()
	defer stop()

	s := example.Must(hub.Status(context.Background(), "order-17", taskhub.WithHistory()))
	for _, e := range s.History.Events() {
		if e.Attempts == 0 || e.Dropped { // It is not an activity's result, or a retry removed it.
			continue
		}
		fmt.Println("step", e.Step, "ran for", e.Ran)
		if e.LastFailure != nil {
			fmt.Println("an earlier attempt failed:", e.LastFailure)
		}
	}
}
