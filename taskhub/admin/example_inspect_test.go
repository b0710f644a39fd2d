package admin_test

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/leasehub/leasehub/internal/testing/example"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/admin"
)

func ExampleVersions() {
	Greet := taskhub.NewWorkflow[string, string]("greet")
	hub, stop := example.Hub(
		Greet.Handle(func(_ *taskhub.Flow, name string) (string, error) { return "Dear " + name, nil }),
		Greet.Handle(func(_ *taskhub.Flow, name string) (string, error) { return "Hi, " + name, nil }, taskhub.Version(1)))
	defer stop()

	for _, v := range example.Must(admin.Versions(context.Background(), hub, "greet")) {
		fmt.Printf("version %d: workers %d, unfinished %d, current %t, deletable %t\n", v.Number, len(v.Workers), v.Unfinished, v.Current, v.Deletable)
	}
	// Output:
	// version 0: workers 1, unfinished 0, current false, deletable true
	// version 1: workers 1, unfinished 0, current true, deletable false
}

// The autoscaler polls every 30 s, and a worker takes a minute to start.
func ExampleWakeAhead() {
	hub, stop := example.Hub()
	defer stop()

	http.Handle("/backlog", admin.BacklogHandler(hub, admin.WakeAhead(90*time.Second)))
}
