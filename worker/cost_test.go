package worker_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/leasehub/leasehub/internal/testing/azuresim"
	"github.com/leasehub/leasehub/internal/testing/hubtest"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/worker"
)

func TestGroupCommitTakesUnderOneRequestPerWorkflow(t *testing.T) {
	const n = 1000
	hubtest.Both(t, func(w *hubtest.World) {
		var a adder
		p := w.Worker("a", worker.Config{}, a.handlers()...)
		w.Until("it owns all", func() bool { return w.Owners()["a"] == 16 })
		wantAdded(w, startMany(w, p.Hub, addThree, 100))

		before := w.Requests()
		wantAdded(w, startMany(w, p.Hub, addThree, n))
		requests := w.Requests() - before
		w.Logf("%.2f requests a workflow", float64(requests)/n)
		if requests >= n {
			w.Errorf("%d workflows took %d requests", n, requests)
		}
		a.wantOnce(w, n+100)
	}, taskhub.Partitions(16))
}

var sleeper = taskhub.NewWorkflow[int, int]("sleeper")

func sleeperCode(f *taskhub.Flow, n int) (int, error) {
	if n%2 == 0 {
		return n, nil
	}
	return n, f.Sleep(1000 * time.Hour)
}

func TestTakingOverCostsTheSameHoweverManySleepOrHaveFinished(t *testing.T) {
	hubtest.Large(t)
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		takeOver := func(name string, more int) int {
			old := w.Worker(name+"-old", worker.Config{}, sleeper.Handle(sleeperCode))
			startMany(w, old.Hub, sleeper, more)
			w.Until("all have had their turn", func() bool { return len(w.Keys("a:")) == 0 })
			w.Check(old.Stop())

			var reads hubtest.Tally[azuresim.Op]
			w.Sim.Link(name).Intercept(func(r azuresim.Request) azuresim.Fault {
				if r.Resource == "lhtestState" {
					reads.Add(r.Op)
				}
				return azuresim.Pass
			})
			next := w.Worker(name, worker.Config{}, sleeper.Handle(sleeperCode))
			time.Sleep(30 * time.Second)
			w.Check(next.Stop())
			return reads.Total()
		}
		if few, many := takeOver("a", 100), takeOver("b", 3000); few != many || few == 0 {
			w.Errorf("a takeover took %d requests with 100 instances, and %d with 3,100", few, many)
		}
	})
}

func TestAnIdleWorkerIsCheapQuietAndQuickToWake(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		var a adder
		p := w.Worker("a", worker.Config{}, a.handlers()...)
		hubtest.Want(w, hubtest.Start(w, addThree, 0), 3)
		time.Sleep(time.Minute)

		const idle = 10 * time.Minute
		before, lines := p.Link.Counts(), w.Logs.Count()
		time.Sleep(idle)
		rate := float64(p.Link.Counts().Sub(before).Requests) / idle.Seconds()
		if w.Logf("%.2f requests/s", rate); rate > 2.5 {
			w.Errorf("an idle worker makes %.2f requests/s", rate)
		}
		if w.Logs.Count() != lines {
			w.Error("an idle worker logged")
		}

		run := hubtest.Start(w, addThree, 0)
		hubtest.Want(w, run, 3)
		if s := w.Status(run.ID()); s.Started.Sub(s.Created) > 1500*time.Millisecond {
			w.Errorf("it woke after %s of simulated time", s.Started.Sub(s.Created))
		}
	}, taskhub.Partitions(16))
}

func TestRemoteWaitersShareTheirReads(t *testing.T) {
	const n = 1000
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		a := adder{work: 100 * time.Millisecond}
		for _, name := range []string{"a", "b", "c"} {
			w.Worker(name, worker.Config{}, a.handlers()...)
		}
		time.Sleep(10 * time.Second)
		before := w.Requests()
		var wg sync.WaitGroup
		for i, run := range startMany(w, w.Hub, addThree, n) {
			wg.Go(func() {
				if got, err := run.Wait(w.Context()); got != i+3 || err != nil {
					w.Errorf("got %d, %v; want %d", got, err, i+3)
				}
			})
		}
		wg.Wait()
		each := float64(w.Requests()-before) / n
		if w.Logf("%.2f requests a workflow", each); each > 2 {
			w.Errorf("a workflow took %.2f requests", each)
		}
	}, taskhub.Partitions(16))
}

func TestWorkersThatAllHaveABacklogKeepTheirSlotsBusy(t *testing.T) {
	hubtest.Large(t)
	const workers, slots, n, work = 4, 8, 800, 200 * time.Millisecond
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		a := adder{work: work}
		for i := range workers {
			w.Worker(fmt.Sprint(i), worker.Config{Concurrency: slots}, a.handlers()...)
		}
		time.Sleep(20 * time.Second)
		began, before := time.Now(), w.Sim.Counts()
		wantAdded(w, startMany(w, w.Hub, addThree, n))
		busy := (3 * n * work / (workers * slots)).Seconds() / time.Since(began).Seconds()
		requests := float64(w.Sim.Counts().Sub(before).Requests) / (3 * n)
		if w.Logf("slots were %.0f%% busy in simulated time, at %.1f requests an activity", 100*busy, requests); busy < 0.85 {
			w.Error("that is too idle")
		}
	}, taskhub.Partitions(16))
}
