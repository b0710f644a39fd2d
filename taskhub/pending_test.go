package taskhub_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leasehub/leasehub/internal/testing/azuresim"
	"github.com/leasehub/leasehub/internal/testing/hubtest"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/admin"
	"github.com/leasehub/leasehub/taskhub/batch"
	"github.com/leasehub/leasehub/taskhub/limit"
	"github.com/leasehub/leasehub/worker"
)

// A chain hops by every means there is, and each link ends as soon as it may.
func TestPendingIsNeverFalseWhileAChainIsAlive(t *testing.T) {
	link := taskhub.NewJob[int]("link", taskhub.InChain("chain"))
	relay := taskhub.NewWorkflow[int, taskhub.None]("relay", taskhub.InChain("chain"))
	hubtest.Both(t, func(w *hubtest.World) {
		hops := 200
		if w.Sim == nil {
			hops = 30 // The poller keeps Azurite busy.
		}
		var over atomic.Bool
		hop := func(ctx context.Context, n int) (err error) {
			hub, id := w.Hub, taskhub.ID(fmt.Sprint("hop-", n+1))
			switch n % 5 {
			case 0:
				_, err = link.Enqueue(ctx, hub, n+1, id)
			case 1:
				_, err = link.Enqueue(ctx, hub, n+1, id, taskhub.After(taskhub.AttemptOf(ctx).ID, taskhub.OnFinish))
			case 2:
				var b batch.Batch
				b.Add(link.Work(n + 1))
				_, err = b.Start(ctx, hub, id)
			default:
				_, err = relay.Start(ctx, hub, n+1, id)
			}
			if errors.Is(err, taskhub.ErrExists) {
				return nil
			}
			return err
		}
		handlers := []taskhub.Handler{
			link.Handle(func(ctx context.Context, n int) error {
				if n >= hops {
					over.Store(true)
					return nil
				}
				return hop(ctx, n)
			}),
			relay.Handle(func(f *taskhub.Flow, n int) (taskhub.None, error) {
				if n%2 == 0 {
					link.Go(f, n+1)
				} else {
					var b batch.Batch
					b.Add(link.Work(n + 1))
					b.Go(f)
				}
				return taskhub.None{}, nil
			}),
		}
		w.Worker("a", worker.Config{}, handlers...)
		w.Worker("b", worker.Config{}, handlers...)
		poller := w.Open("poller")
		if w.Sim != nil { // Its reads of the partitions are far apart, so work slips between them.
			w.Sim.Link("poller").Intercept(func(azuresim.Request) azuresim.Fault { return azuresim.Delay(rand.N(40 * time.Millisecond)) })
		}
		hubtest.Enqueue(w, link, 0)
		asked := 0
		for ; !over.Load(); asked++ {
			pending, err := poller.Pending(w.Context(), "chain")
			if w.Check(err); !pending && !over.Load() {
				w.Fatalf("question %d was answered no", asked)
			}
		}
		if w.Until("it is false", func() bool { return !w.Pending("chain") }); asked < hops/4 {
			w.Errorf("it was asked only %d times", asked)
		}
	}, taskhub.Partitions(4))
}

func TestPendingCoversEveryUnfinishedState(t *testing.T) {
	blocker := taskhub.NewJob[string]("blocker")
	hubtest.Simulate(t, hubtest.Unkind, func(w *hubtest.World) {
		_, err := w.Hub.Pending(w.Context(), "chore")
		w.WantError(err, taskhub.ErrNotFound)
		one := limit.Concurrency("one", 1)
		hubtest.Enqueue(w, blocker, "hang", taskhub.ID("parent"), one)
		hubtest.Enqueue(w, blocker, "hang", taskhub.OrderedBy("lane"))
		if !w.Pending("blocker") {
			w.Error("with no worker, a new job is not pending")
		}
		var d diary
		w.Worker("a", worker.Config{}, chore.Handle(d.do), blocker.Handle(d.do))
		w.Until("both hang", func() bool { return len(d.all()) == 2 })

		enqueue := func(in string, opts ...taskhub.EnqueueOption) func() string {
			return func() string { return hubtest.Enqueue(w, chore, in, opts...).ID() }
		}
		for state, start := range map[string]func() string{
			"running":        enqueue("hang"),
			"delayed":        enqueue("", taskhub.Delay(time.Hour)),
			"retrying":       enqueue("fail", taskhub.Backoff(time.Hour, time.Hour)),
			"suspended":      enqueue("fail", taskhub.SuspendOnFailure()),
			"after a parent": enqueue("", taskhub.After("parent", taskhub.OnFinish)),
			"in a lane":      enqueue("", taskhub.OrderedBy("lane")),
			"behind a limit": enqueue("", one),
			"held in a batch": func() string {
				var b batch.Batch
				b.AddAfter(b.Add(blocker.Work("hang")), taskhub.OnFinish, chore.Work(""))
				run, err := b.Start(w.Context(), w.Hub)
				w.Check(err)
				return run.ID()
			},
		} {
			if w.Pending("chore") {
				w.Fatalf("before one is %s, it is pending", state)
			}
			id := start()
			for range 2 {
				if !w.Pending("chore") {
					w.Errorf("one that is %s is not pending", state)
				}
				time.Sleep(10 * time.Second)
			}
			w.Check(w.Hub.Terminate(w.Context(), id))
			w.UntilState(id, taskhub.Terminated)
		}
	})
}

func TestPendingCostsTheSameWhateverTheBacklog(t *testing.T) {
	hubtest.Large(t)
	bulk := taskhub.NewJob[int]("bulk")
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		var d diary
		w.Worker("a", worker.Config{}, chore.Handle(d.do))
		hubtest.Done(w, hubtest.Enqueue(w, chore, ""))
		cost := func(more int) (requests [2]int) {
			_, err := bulk.EnqueueAll(w.Context(), w.Hub, make([]int, more))
			w.Check(err)
			time.Sleep(10 * time.Second)
			for i, label := range []string{"chore", "bulk"} {
				before := w.Sim.Link("client").Counts()
				if w.Pending(label) != (i == 1) {
					w.Errorf("the answer for %s is wrong", label)
				}
				requests[i] = w.Sim.Link("client").Counts().Sub(before).Requests
			}
			return requests
		}
		if few, many := cost(10), cost(3000); few != many || few[0] != 6 {
			w.Errorf("it took %v requests with 10 waiting, and %v with 3,010", few, many)
		}
	})
}

func TestAHeadStaysSmallThroughAnyNumberOfNames(t *testing.T) {
	hubtest.Large(t)
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		p := w.Worker("a", worker.Config{}, listenCode)
		hubtest.Start(w, listen, "")
		for i := range 600 {
			run, err := taskhub.NewJob[int](fmt.Sprint("name-", i)).Enqueue(w.Context(), p.Hub, 0)
			w.Check(errors.Join(err, p.Hub.Terminate(w.Context(), run.ID())))
		}
		o, err := admin.Survey(w.Context(), w.Hub)
		w.Check(err)
		total := 0
		for _, name := range o.Names {
			total += name.States[taskhub.Terminated]
		}
		if len(o.Names) > 253 || total != 600 || w.Pending("name-0") || !w.Pending("listen") {
			w.Errorf("%d names count %d instances", len(o.Names), total)
		}
	}, taskhub.Partitions(1))
}

func TestPendingTellsASlowStartFromTheWorkBehindItOnAStream(t *testing.T) {
	slow, quick := taskhub.NewJob[int]("slow"), taskhub.NewJob[int]("quick")
	parent := taskhub.NewWorkflow[int, int]("parent")
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		nothing := func(context.Context, int) error { return nil }
		code := parent.Handle(func(f *taskhub.Flow, n int) (int, error) {
			slow.Go(f, n, taskhub.ID("slow"))
			return n, quick.Call(f, n, taskhub.ID("quick"))
		})
		p := w.Worker("a", worker.Config{}, code, slow.Handle(nothing), quick.Handle(nothing))
		p.Link.Intercept(func(r azuresim.Request) azuresim.Fault {
			if slices.Contains(r.RowKeys, "i:slow") {
				return azuresim.Refuse
			}
			return azuresim.Pass
		})
		hubtest.Want(w, hubtest.Start(w, parent, 1), 1)
		if !w.Pending("slow") || w.Pending("quick") {
			w.Errorf("slow is pending: %t; quick: %t", w.Pending("slow"), w.Pending("quick"))
		}
		p.Kill()
		w.Worker("b", worker.Config{}, code, slow.Handle(nothing), quick.Handle(nothing))
		w.Until("nothing is pending", func() bool { return !w.Pending("slow") })
		if w.Status("slow").State != taskhub.Completed {
			w.Error("it was not pending, and had not finished")
		}
	}, taskhub.Partitions(1))
}
