package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/leasehub/leasehub/internal/testing/hubtest"
	"github.com/leasehub/leasehub/logging"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/admin"
	"github.com/leasehub/leasehub/taskhub/entity"
)

// What the program in depot logs, besides effectEnded.
const (
	effectPutOff = "effect put off"
	roundEnded   = "round ended"
	ticked       = "ticked"
	counted      = "counted"
)

// The kinds of work in each of depot's rounds. Each has the steps 0 and 1.
var (
	orderedKinds = []string{"workflow", "child", "automation", "batch", "continuation", "lane"}
	depotKinds   = slices.Concat(orderedKinds, []string{"unique", "limit"})
)

// The builds come before the parallel tests, whose short leases they would starve.
func TestUpgradeFromTheFirstRelease(t *testing.T) {
	hubtest.Large(t)
	released, current := releasedDepot(t), spec{program: buildDepot(t, "..")}
	t.Parallel()
	t.Run("a fleet is upgraded and rolled back under load", func(t *testing.T) { upgradeAndRollBack(t, released, current) })
	t.Run("format 2 waits for the release to leave, and then shuts it out", func(t *testing.T) { raiseFormat(t, released) })
}

func upgradeAndRollBack(t *testing.T, released, current spec) {
	f := newFleetBy(t, released, 4)
	old := f.spawnAll(2, released)
	f.awaitBalance(old...)
	f.await("the workers to be ready", func() bool { return len(f.events(logging.WorkerStarted)) == len(old) })
	client := f.spawn(spec{Name: "client", Client: true, program: released.program})
	f.await("every kind of work to be in mid-flight", func() bool {
		return len(effectsOf(f.events(effectPutOff))) == len(depotKinds)
	})
	awaitService(client, old)

	upgraded := f.replace(old, current)
	awaitService(client, upgraded)
	f.await("the first round to end", func() bool {
		done := effectsOf(f.events(effectEnded))
		return !slices.ContainsFunc(depotKinds, func(kind string) bool { return len(done[kind+"/0/1"]) == 0 })
	})
	awaitService(client, f.replace(upgraded, released))

	client.tell(commandStop)
	client.awaitCleanExit()
	for _, p := range f.workers {
		if p.alive() {
			p.tell(commandStop)
		}
		p.awaitCleanExit()
	}
	f.auditDepot(len(client.events(roundEnded)))
}

func raiseFormat(t *testing.T, released spec) {
	f := newFleetBy(t, released, 1)
	old := f.spawnAll(1, released)[0]
	f.awaitBalance(old)

	add := entity.NewOp[int, int](entity.New[int]("sum"), "add")
	if err := add.Send(t.Context(), f.hub, "key", 1); err == nil || !strings.Contains(err.Error(), old.Name) {
		t.Fatalf("got the error %v, want one that names the worker", err)
	}
	old.tell(commandStop)
	old.awaitCleanExit()
	f.await("the operation to be accepted", func() bool { return add.Send(t.Context(), f.hub, "key", 1) == nil })

	if err := createHub(t, released, f.storage, f.hub.Name(), 1); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("the first release opened the hub with the error %v, want one about its format", err)
	}
}

// replace rolls the workers over to another program.
func (f *fleet) replace(old []*process, with spec) []*process {
	f.Helper()
	var fresh []*process
	for i, p := range old {
		fresh = append(fresh, f.spawnAll(1, with)...)
		fresh[i].awaitEvents(1, logging.WorkerStarted)
		p.tell(commandStop)
		p.awaitCleanExit()
		f.awaitBalance(slices.Concat(fresh, old[i+1:])...)
	}
	return fresh
}

// awaitService waits until the workers have run the schedule and the process, and the
// client has seen the end of a few more rounds.
func awaitService(client *process, workers []*process) {
	f := client.fleet
	f.Helper()
	client.awaitEvents(len(client.events(roundEnded))+3, roundEnded)
	for _, message := range []string{ticked, counted} {
		f.await(fmt.Sprintf("a worker to log %q", message), func() bool {
			return slices.ContainsFunc(workers, func(p *process) bool { return len(p.events(message)) > 0 })
		})
	}
}

// auditDepot wants every effect exactly once, since every stop was graceful.
func (f *fleet) auditDepot(rounds int) {
	f.Helper()
	done := effectsOf(f.events(effectEnded))
	for round := range rounds {
		for _, kind := range depotKinds {
			first, second := fmt.Sprintf("%s/%d/0", kind, round), fmt.Sprintf("%s/%d/1", kind, round)
			if len(done[first]) != 1 || len(done[second]) != 1 {
				f.Errorf("%s ran %d times, and %s ran %d times", first, len(done[first]), second, len(done[second]))
			} else if slices.Contains(orderedKinds, kind) && !done.precedes(first, second) {
				f.Errorf("%s ran out of turn", second)
			}
		}
	}
	if want := 2 * rounds * len(depotKinds); len(done) != want {
		f.Errorf("there were %d effects, want %d", len(done), want)
	}
	for _, message := range []string{ticked, counted} {
		for subject, events := range effectsOf(f.events(message)) {
			if len(events) > 1 {
				f.Errorf("%s %s %d times", message, subject, len(events))
			}
		}
	}
	if n := f.instances(taskhub.Failed, taskhub.Blocked, taskhub.Canceled, taskhub.Terminated); n > 0 {
		f.Errorf("%d instances came to a bad end", n)
	}
	if dead, err := admin.DeadLetters(f.Context(), f.hub); err != nil || len(dead) > 0 {
		f.Errorf("got the dead letters %+v and the error %v", dead, err)
	}
	f.Logf("checked %d rounds, %d effects, %d ticks and %d runs of the process", rounds, len(done), len(f.events(ticked)), len(f.events(counted)))
}
