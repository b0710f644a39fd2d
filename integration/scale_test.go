package integration

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/leasehub/leasehub/internal/testing/hubtest"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/admin"
	"github.com/leasehub/leasehub/taskhub/schedule"
)

// autoscaler keeps one worker process up while the backlog's handler shows work, and none otherwise.
// It has no cool-down, so a zero that comes too soon stops a busy worker.
type autoscaler struct {
	*fleet
	url    string
	worker *process
}

func newAutoscaler(t *testing.T) *autoscaler {
	f := newFleet(t, 2, shortLease)
	server := httptest.NewServer(admin.BacklogHandler(f.hub))
	t.Cleanup(server.Close)
	return &autoscaler{fleet: f, url: server.URL}
}

func (a *autoscaler) work() int {
	r, err := http.NewRequestWithContext(a.Context(), http.MethodGet, a.url, nil)
	a.check(err)
	response, err := http.DefaultClient.Do(r)
	a.check(err)
	defer response.Body.Close()
	var signal struct{ Work int }
	a.check(json.NewDecoder(response.Body).Decode(&signal))
	return signal.Work
}

// runUntil scales until a condition holds.
func (a *autoscaler) runUntil(what string, cond func() bool) {
	a.Helper()
	a.await(what, func() bool {
		switch work, up := a.work(), a.worker != nil && a.worker.alive(); {
		case work > 0 && !up:
			a.worker = a.spawnAll(1, spec{})[0]
		case work == 0 && up:
			a.worker.tell(commandStop)
			a.worker.awaitCleanExit()
		}
		return cond()
	})
}

func TestAnAutoscalerRunsWorkerProcessesFromNoneAndBackToNone(t *testing.T) {
	t.Parallel()
	a := newAutoscaler(t)
	f := a.fleet
	if work := a.work(); work != 0 {
		t.Fatalf("a new hub's signal is %d", work)
	}

	// The step outlasts a reading, and then its worker dies. Nothing but the signal brings another.
	run, err := chain.Start(t.Context(), f.hub, task{Steps: 1, Held: true})
	f.check(err)
	a.runUntil("the step to begin", func() bool { return len(f.events(stepBegan)) == 1 })
	began := time.Now()
	a.runUntil("a fresh reading", func() bool { return time.Since(began) > 6*time.Second })
	if len(f.workers) != 1 || !a.worker.alive() {
		t.Fatal("a busy worker was stopped")
	}
	a.worker.kill()
	a.runUntil("the step to begin again", func() bool { return len(f.events(stepBegan)) == 2 })

	a.worker.tell(commandRelease)
	a.runUntil("the worker to stop", func() bool { return !a.worker.alive() })
	if status, err := f.hub.Status(t.Context(), run.ID()); err != nil || status.State != taskhub.Completed || len(f.workers) != 2 || a.work() != 0 {
		t.Errorf("after %d workers the signal is %d, and the status %+v, %v", len(f.workers), a.work(), status, err)
	}
}

func TestAnAutoscalerStartsAWorkerProcessWhenATimerOrAScheduleFallsDue(t *testing.T) {
	hubtest.Large(t)
	t.Parallel()
	const wait = 20 * time.Second
	for name, begin := range map[string]func(*fleet) error{
		"timer": func(f *fleet) error {
			_, err := chain.Start(f.Context(), f.hub, task{Steps: 1}, taskhub.Delay(wait))
			return err
		},
		"schedule": func(f *fleet) error {
			return schedule.Declare(f.Context(), f.hub, "tick", schedule.Every(wait), chain.Work(task{Steps: 1}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newAutoscaler(t)
			a.check(begin(a.fleet))
			a.runUntil("a worker to store it, and stop", func() bool { return a.worker != nil && !a.worker.alive() })
			steps := len(a.events(stepEnded))
			if name == "timer" && steps > 0 {
				t.Skip("the machine is too slow to stop a worker before the timer is due")
			}
			a.runUntil("its step to end, and the worker to stop", func() bool { return len(a.events(stepEnded)) > steps && !a.worker.alive() })
			if len(a.workers) != 2 {
				t.Errorf("%d workers were started, want 2", len(a.workers))
			}
		})
	}
}
