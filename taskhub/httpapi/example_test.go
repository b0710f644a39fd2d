package httpapi_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/leasehub/leasehub/internal/testing/example"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/httpapi"
)

var (
	hub      *taskhub.Hub
	signedIn func(http.Handler) http.Handler
	userOf   func(*http.Request) string
)

func ExampleNew() {
	api := httpapi.New(hub,
		httpapi.Workflow(checkout, httpapi.Signal(approved), httpapi.Request(addItem), httpapi.Feed(progress)),
		httpapi.Job(mail, httpapi.NoCancel()),
		httpapi.Entity(account), httpapi.Operation(deposit),
		httpapi.Activity(sign))
	if err := api.Err(); err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/api/", signedIn(http.StripPrefix("/api", api)))

	server := &http.Server{Addr: ":8080", Handler: mux, ReadTimeout: 30 * time.Second}
	server.RegisterOnShutdown(api.Drain)
	log.Fatal(server.ListenAndServe())
}

// Each user has the ids that start with their name, and idempotency keys of their own.
func ExampleAuthorize() {
	api := httpapi.New(hub, httpapi.Workflow(checkout),
		httpapi.Caller(userOf),
		httpapi.Authorize(func(r *http.Request, c httpapi.Call) bool {
			return c.Action == httpapi.Describe || strings.HasPrefix(c.ID, userOf(r)+":")
		}))
	http.Handle("/api/", signedIn(http.StripPrefix("/api", api)))
}

// Anyone who is signed in may look and ask. Only staff may change things.
func ExampleAction() {
	api := httpapi.New(hub, httpapi.Workflow(checkout),
		httpapi.Authorize(func(r *http.Request, c httpapi.Call) bool {
			switch c.Action {
			case httpapi.Describe, httpapi.Read, httpapi.Ask:
				return true
			case httpapi.Start, httpapi.Send, httpapi.Cancel, httpapi.Operate, httpapi.Complete:
				return strings.HasPrefix(userOf(r), "staff/")
			}
			return false // A later release may add actions.
		}))
	http.Handle("/api/", signedIn(http.StripPrefix("/api", api)))
}

// Only staff may approve a checkout.
func ExampleCall() {
	api := httpapi.New(hub, httpapi.Workflow(checkout, httpapi.Signal(approved)),
		httpapi.Authorize(func(r *http.Request, c httpapi.Call) bool {
			return c.Member != approved.Name() || strings.HasPrefix(userOf(r), "staff/")
		}))
	http.Handle("/api/", signedIn(http.StripPrefix("/api", api)))
}

func ExampleAPI_Err() {
	hub, stop := example.Hub()
	defer stop()

	api := httpapi.New(hub, httpapi.Job(mail), httpapi.MaxBody(1<<30))
	fmt.Println(api.Err()) // Check it at start-up.
	// Output: httpapi: MaxBody is 1073741824, and must be from 1 byte to 32 MiB
}

// Without Drain, Shutdown would wait for every caller who follows a feed.
func ExampleAPI_Drain() {
	api := httpapi.New(hub, httpapi.Workflow(checkout, httpapi.Feed(progress)))
	server := &http.Server{Addr: ":8080", Handler: signedIn(api), ReadTimeout: 30 * time.Second}
	server.RegisterOnShutdown(api.Drain)
	log.Print(server.ListenAndServe())
}

func ExampleAPI_ServeHTTP() {
	hub, stop := example.Hub()
	defer stop()
	api := httpapi.New(hub, httpapi.Job(taskhub.NewJob[string]("resize")))

	request := httptest.NewRequestWithContext(context.Background(), http.MethodPost, "/jobs/resize", strings.NewReader(`"cat.png"`))
	request.Header.Set("Content-Type", "application/json")
	answer := httptest.NewRecorder()
	api.ServeHTTP(answer, request)
	fmt.Println(answer.Code)
	// Output: 202
}
