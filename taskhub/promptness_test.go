package taskhub_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/leasehub/leasehub/internal/testing/hubtest"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/worker"
)

// A waiter also reads its instance now and then, so a missed ending shows only as a delay.

var (
	napFor     = taskhub.NewWorkflow[time.Duration, time.Duration]("nap-for")
	napForCode = napFor.Handle(func(f *taskhub.Flow, d time.Duration) (time.Duration, error) { return d, f.Sleep(d) })
)

func takesAtMost(w *hubtest.World, limit time.Duration, wait func()) {
	w.Helper()
	began := time.Now()
	if wait(); time.Since(began) > limit {
		w.Errorf("it took %s of simulated time", time.Since(began))
	}
}

// waitMeanwhile begins to wait for a run, and returns a channel for the error.
func waitMeanwhile[T any](w *hubtest.World, run *taskhub.Run[T]) <-chan error {
	ended := make(chan error, 1)
	go func() {
		_, err := run.Wait(w.Context())
		ended <- err
	}()
	return ended
}

func TestAWaitForARunThatHasEndedReturnsAtOnceThoughALaterOneHasTheID(t *testing.T) {
	for name, options := range map[string][]taskhub.StartOption{"a start": {taskhub.Reuse()}, "a signal with a start": {word.With("w")}} {
		for _, process := range []string{"client", "a"} {
			t.Run(name+" from "+process, func(t *testing.T) {
				hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
					code := reader.Handle(func(f *taskhub.Flow, in string) (string, error) {
						_, _ = word.Within(f, time.Second)
						return in, nil
					})
					if p := w.Worker("a", worker.Config{}, code); process == p.Name {
						w.Hub = p.Hub
					}
					var runs []*taskhub.Run[string]
					for i := range 3 {
						runs = append(runs, hubtest.Start(w, reader, fmt.Sprint(i), append(options, taskhub.ID("x"))...))
						hubtest.Want(w, runs[i], fmt.Sprint(i))
					}
					takesAtMost(w, time.Second, func() {
						hubtest.Want(w, runs[0], "0")
						hubtest.Want(w, runs[2], "2")
					})
				})
			})
		}
	}
}

func TestAnEarlierRunOfAnIDCostsTheWaitForALaterOneNoRead(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		w.Worker("a", worker.Config{}, napForCode)
		hubtest.Want(w, hubtest.Start(w, napFor, time.Second, taskhub.ID("x")), time.Second)
		run := hubtest.Start(w, napFor, 2*time.Second, taskhub.ID("x"), taskhub.Reuse())
		time.Sleep(5 * time.Second)
		w.Check(w.Open("other").Purge(w.Context(), "x")) // A read would now find nothing.
		hubtest.Want(w, run, 2*time.Second)
	})
}

func TestWaitsEndSoonAfterAnOutageThatOutlastedTheDoneRows(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		w.Worker("a", worker.Config{}, napForCode)
		waitMeanwhile(w, hubtest.Start(w, napFor, 3*time.Hour)) // It keeps the reader of done rows going.
		old := waitMeanwhile(w, hubtest.Start(w, napFor, time.Hour+10*time.Second))
		time.Sleep(time.Hour)
		run := hubtest.Start(w, napFor, 5*time.Second)
		w.Sim.Link("client").Cut()
		time.Sleep(5 * time.Minute)
		w.Sim.Link("client").Restore()
		takesAtMost(w, 15*time.Second, func() { w.Check(<-old) })
		time.Sleep(5 * time.Second)
		takesAtMost(w, time.Second, func() { hubtest.Want(w, run, 5*time.Second) })
	}, taskhub.Partitions(1))
}

func TestTheSenderOfAWaitingSignalSoonLearnsThatItWasDropped(t *testing.T) {
	for name, afterwards := range map[string]func(*hubtest.World){
		"the id stays with its run": func(*hubtest.World) {},
		"a later run takes the id":  func(w *hubtest.World) { post(w, "", "third") },
	} {
		t.Run(name, func(t *testing.T) {
			hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
				w.Worker("a", worker.Config{}, oneAtATimeCode)
				post(w, "deaf", "first")
				ended := waitMeanwhile(w, post(w, "", "second"))
				time.Sleep(time.Hour)
				w.Check(w.Open("other").Terminate(w.Context(), "x"))
				afterwards(w)
				takesAtMost(w, 11*time.Second, func() { w.WantError(<-ended, taskhub.ErrTerminated) })
			})
		})
	}
}
