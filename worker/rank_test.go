package worker_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/leasehub/leasehub/internal/client"
	"github.com/leasehub/leasehub/internal/testing/hubtest"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/admin"
	"github.com/leasehub/leasehub/taskhub/batch"
	"github.com/leasehub/leasehub/taskhub/limit"
	"github.com/leasehub/leasehub/worker"
)

var crowd = flag.Int("crowd", 600, "how many jobs wait in the tests of priority and fairness")

var (
	errand   = taskhub.NewJob[string]("errand")
	textStep = taskhub.NewActivity[string, string]("text-step")
)

// office runs errands that take a while, and notes the order in which they begin.
type office struct {
	takes func(string) time.Duration

	mu    sync.Mutex
	began []string
}

func (o *office) do(ctx context.Context, name string) error {
	o.mu.Lock()
	o.began = append(o.began, name)
	o.mu.Unlock()
	if o.takes != nil {
		return sleep(ctx, o.takes(name))
	}
	return sleep(ctx, 5*time.Second)
}

func (o *office) since(n int) []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.began[n:])
}

func (o *office) count() int { return len(o.since(0)) }

func enqueueMany(w *hubtest.World, name string, n int, opts ...taskhub.EnqueueOption) []*taskhub.Run[taskhub.None] {
	w.Helper()
	runs, err := errand.EnqueueAll(w.Context(), w.Hub, slices.Repeat([]string{name}, n), opts...)
	w.Check(err)
	return runs
}

func untilBacklog(w *hubtest.World, n int) {
	w.Helper()
	w.Until("the backlog has formed", func() bool {
		o, err := admin.Survey(w.Context(), w.Hub)
		w.Check(err)
		return len(o.Pools) > 0 && o.Pools[0].Backlog >= n
	})
}

// lastOf is how many had begun by the last of a name.
func lastOf(began []string, name string) int {
	for i, other := range slices.Backward(began) {
		if other == name {
			return i + 1
		}
	}
	return 0
}

// fleets are the ways in which a job can reach its slot. Each has four slots in all.
var fleets = map[string]func(*hubtest.World, taskhub.Handler){
	"one worker": func(w *hubtest.World, h taskhub.Handler) { w.Worker("a", worker.Config{Concurrency: 4}, h) },
	"two workers": func(w *hubtest.World, h taskhub.Handler) {
		w.Worker("a", worker.Config{Concurrency: 2}, h)
		w.Worker("b", worker.Config{Concurrency: 2}, h)
	},
	"through a queue": func(w *hubtest.World, h taskhub.Handler) {
		w.Worker("owner", worker.Config{})
		w.Worker("pool", worker.Config{ActivitiesOnly: true, Concurrency: 4}, h)
	},
	"on a link": func(w *hubtest.World, h taskhub.Handler) {
		w.Worker("owner", worker.Config{Listen: "127.0.0.1:0"})
		w.Worker("pool", worker.Config{ActivitiesOnly: true, Concurrency: 4}, h)
	},
}

func TestAnUrgentJobTakesTheNextFreeSlot(t *testing.T) {
	t.Parallel()
	for name, start := range fleets {
		t.Run(name, func(t *testing.T) {
			hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
				free := make(chan struct{})
				o := office{takes: func(string) time.Duration { return 0 }}
				start(w, errand.Handle(func(ctx context.Context, name string) error {
					_ = o.do(ctx, name)
					select {
					case <-free:
					case <-ctx.Done():
					}
					return nil
				}))
				time.Sleep(15 * time.Second)
				enqueueMany(w, "ordinary", *crowd)
				untilBacklog(w, *crowd-200)
				w.Until("the slots are full", func() bool { return o.count() == 4 })
				enqueueMany(w, "high", 1, taskhub.Priority(1))
				enqueueMany(w, "urgent", 1, taskhub.Priority(2))
				enqueueMany(w, "low", 1, taskhub.Priority(-1))
				time.Sleep(3 * time.Second)
				for i, want := range []string{"urgent", "high", "ordinary"} {
					free <- struct{}{}
					time.Sleep(time.Second)
					if began := o.since(4 + i); !slices.Equal(began, []string{want}) {
						w.Fatalf("within a second of a free slot %q began, want %q", began, want)
					}
				}
			}, taskhub.Partitions(4))
		})
	}
}

func TestAKeysFewJobsDoNotWaitForAnothersCrowd(t *testing.T) {
	t.Parallel()
	// The tasks that are in a queue already are past the point of choosing.
	for name, most := range map[string]int{"one worker": 44, "two workers": 80, "through a queue": 80, "on a link": 80} {
		t.Run(name, func(t *testing.T) {
			hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
				o := office{takes: func(string) time.Duration { return time.Second }}
				fleets[name](w, errand.Handle(o.do))
				time.Sleep(15 * time.Second)
				enqueueMany(w, "big", *crowd, taskhub.FairBy("big"))
				untilBacklog(w, *crowd/2)
				before := o.count()
				// The result depends on how many fall in one partition, so their ids are fixed.
				var small sync.WaitGroup
				runs := make([]*taskhub.Run[taskhub.None], 20)
				for i := range runs {
					small.Go(func() {
						runs[i] = hubtest.Enqueue(w, errand, "small", taskhub.FairBy("small"), taskhub.ID(fmt.Sprint("small-", i)))
					})
				}
				small.Wait()
				hubtest.Done(w, runs...)
				n := lastOf(o.since(before), "small")
				if w.Logf("the last of 20 was number %d", n); n > most {
					w.Errorf("want at most %d", most)
				}
			}, taskhub.Partitions(16))
		})
	}
}

func TestRanksHoldAmongJobsThatNoOwnerHasSeen(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		enqueueMany(w, "big", *crowd)
		small := enqueueMany(w, "small", 10, taskhub.FairBy("small"))
		urgent := enqueueMany(w, "urgent", 1, taskhub.Priority(2))
		var o office
		w.Worker("a", worker.Config{Concurrency: 2}, errand.Handle(o.do))
		hubtest.Done(w, append(small, urgent...)...)
		if began := o.since(0); lastOf(began, "urgent") > 3 || lastOf(began, "small") > 25 {
			w.Errorf("they began as %q", began)
		}
	})
}

func TestKeysShareSlotsAndNotOnlyTurns(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		o := office{takes: func(name string) time.Duration {
			return map[string]time.Duration{"slow": time.Minute, "quick": time.Second}[name]
		}}
		enqueueMany(w, "slow", 100, taskhub.FairBy("slow"))
		w.Worker("a", worker.Config{Concurrency: 8}, errand.Handle(o.do))
		w.Until("the slots are full", func() bool { return o.count() == 8 })
		began := time.Now()
		hubtest.Done(w, enqueueMany(w, "quick", 200, taskhub.FairBy("quick"))...)
		if took := time.Since(began); took > 2*time.Minute { // One for the first slots, and 50 s with half of them.
			w.Errorf("the quick jobs took %s", took)
		}
	})
}

func TestManyKeysCostNoMoreRequestsThanFew(t *testing.T) {
	hubtest.Large(t)
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		o := office{takes: func(string) time.Duration { return 20 * time.Millisecond }}
		cost := func(keys int) int {
			var g errgroup.Group
			for i := range *crowd {
				g.Go(func() error {
					_, err := errand.Enqueue(w.Context(), w.Hub, "", taskhub.FairBy(fmt.Sprint(i%keys)))
					return err
				})
			}
			w.Check(g.Wait())
			before, done := w.Requests(), o.count()+*crowd
			p := w.Worker(fmt.Sprint("worker", keys), worker.Config{Concurrency: 16}, errand.Handle(o.do))
			w.Until("all have begun", func() bool { return o.count() == done })
			w.Check(p.Stop())
			return w.Requests() - before
		}
		few, many := cost(10), cost(*crowd/2)
		if w.Logf("%d requests with 10 keys, and %d with %d", few, many, *crowd/2); many > few*11/10 {
			w.Error("want no more")
		}
	})
}

func TestPermitsGoByPriorityAndThenFairly(t *testing.T) {
	hubtest.Simulate(t, hubtest.Unkind, func(w *hubtest.World) {
		var o office
		two := limit.Concurrency("two", 2)
		w.Worker("a", worker.Config{}, errand.Handle(o.do))
		enqueueMany(w, "big", 700, two, taskhub.FairBy("big"))
		w.Until("they wait", func() bool {
			u, err := limit.UsageOf(w.Context(), w.Hub, two)
			return err == nil && u.Waiting > 650
		})
		before := o.count()
		runs := enqueueMany(w, "small", 10, two, taskhub.FairBy("small"))
		hubtest.Done(w, append(runs, enqueueMany(w, "urgent", 3, two, taskhub.Priority(1), taskhub.FairBy("big"))...)...)
		if began := o.since(before); lastOf(began, "urgent") > 7 || lastOf(began, "small") > 27 {
			w.Errorf("they began as %q", began)
		}
	})
}

func TestRankPassesToStepsAndChildrenUnlessTheyHaveTheirOwn(t *testing.T) {
	step := taskhub.NewActivity[string, taskhub.None]("step")
	parent := taskhub.NewWorkflow[taskhub.None, taskhub.None]("parent", taskhub.Priority(2))
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		var o office
		w.Worker("a", worker.Config{Concurrency: 1}, errand.Handle(o.do),
			step.Handle(func(ctx context.Context, name string) (taskhub.None, error) { return taskhub.None{}, o.do(ctx, name) }),
			parent.Handle(func(f *taskhub.Flow, none taskhub.None) (taskhub.None, error) {
				var b batch.Batch
				b.Add(errand.Work("member"))
				return none, taskhub.Await(f, step.Go(f, "lowered", taskhub.Priority(-1)), errand.Go(f, "plain", taskhub.Priority(0), taskhub.ID("plain")),
					step.Go(f, "step"), errand.Go(f, "child"), b.Go(f))
			}))
		enqueueMany(w, "ordinary", 5)
		w.Until("the slot is taken", func() bool { return o.count() == 1 })
		hubtest.Done(w, hubtest.Start(w, parent, taskhub.None{}, taskhub.FairBy("acme")))
		began := o.since(1)
		if slices.Sort(began[:3]); !slices.Equal(began[:3], []string{"child", "member", "step"}) || began[len(began)-1] != "lowered" {
			w.Errorf("they began as %q", began)
		}
		if s := w.Status("plain"); s.Priority != 0 || s.FairBy != "acme" {
			w.Errorf("the child has priority %d and key %q", s.Priority, s.FairBy)
		}
	})
}

func TestOneWorkflowsCallsShareSlotsByTheirKeys(t *testing.T) {
	step := taskhub.NewActivity[string, taskhub.None]("step")
	fan := taskhub.NewWorkflow[taskhub.None, taskhub.None]("fan")
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		var o office
		w.Worker("a", worker.Config{Concurrency: 2},
			step.Handle(func(ctx context.Context, name string) (taskhub.None, error) { return taskhub.None{}, o.do(ctx, name) }),
			fan.Handle(func(f *taskhub.Flow, none taskhub.None) (taskhub.None, error) {
				keys := slices.Repeat([]string{"big"}, 100)
				for i := range 40 { // More than an instance has index rows.
					keys = append(keys, fmt.Sprint("small", i))
				}
				for _, key := range keys {
					step.Go(f, key, taskhub.FairBy(key))
				}
				return none, nil
			}))
		hubtest.Done(w, hubtest.Start(w, fan, taskhub.None{}))
		if began := o.since(0); len(began) != 140 || lastOf(began, "small39") > 70 {
			w.Errorf("they began as %q", began)
		}
	})
}

func TestAHubWithNoRanksStaysInTheFirstFormatWithNoFurtherQueue(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		var o office
		fleets["through a queue"](w, errand.Handle(o.do))
		hubtest.Done(w, enqueueMany(w, "plain", 10, taskhub.Tags("a"))...)
		plain := len(w.Sim.Queues())
		if (*client.Hub)(w.Open("fresh")).Store().Raised() {
			w.Fatal("the format was raised")
		}
		hubtest.Done(w, enqueueMany(w, "urgent", 10, taskhub.Priority(2))...)
		if len(w.Sim.Queues()) != plain+1 || !(*client.Hub)(w.Open("later")).Store().Raised() {
			w.Errorf("the queues are %q", w.Sim.Queues())
		}
		w.Check(admin.DeleteHub(w.Context(), w.Hub))
		if left := w.Sim.Queues(); len(left) > 0 {
			w.Errorf("the deleted hub has left %q", left)
		}
	})
}

func TestALongJobWithNoKeyDoesNotStarveThePoolsQueue(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		var o office
		var began atomic.Int64
		for _, name := range []string{"a", "b"} {
			w.Worker(name, worker.Config{Concurrency: 2}, errand.Handle(o.do), taskhub.NewJob[string](name).Handle(func(ctx context.Context, _ string) error {
				began.Add(1)
				return sleep(ctx, 30*time.Minute)
			}))
		}
		w.Until("both own some", func() bool { return len(w.Owners()) == 2 })
		hubtest.Enqueue(w, taskhub.NewJob[string]("a"), "")
		hubtest.Enqueue(w, taskhub.NewJob[string]("b"), "")
		w.Until("they run", func() bool { return began.Load() == 2 })
		w.Patience = time.Hour
		small := enqueueMany(w, "small", 20, taskhub.FairBy("small"))
		time.Sleep(time.Second)
		enqueueMany(w, "big", 400, taskhub.FairBy("big"))
		hubtest.Done(w, small...)
		if n := lastOf(o.since(0), "small"); n > 80 {
			w.Errorf("the small tenant's 20 jobs, which came first, took the time of %d", n)
		}
	})
}

func TestKeysShareAWorkerThatHasABacklogAndAQueue(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		var n atomic.Int64 // Slots that come free at different times.
		o := office{takes: func(string) time.Duration { return 5*time.Second + time.Duration(n.Add(1)%7)*330*time.Millisecond }}
		w.Worker("a", worker.Config{Concurrency: 2}, errand.Handle(o.do))
		w.Worker("b", worker.Config{}, taskhub.NewJob[string]("other", taskhub.OnPool("other")).Handle(o.do))
		w.Until("both own some", func() bool { return len(w.Owners()) == 2 })
		enqueueMany(w, "big", 300, taskhub.FairBy("big"))
		time.Sleep(20 * time.Second)
		before := o.count()
		w.Patience = time.Hour
		hubtest.Done(w, enqueueMany(w, "small", 20, taskhub.FairBy("small"))...)
		if n := lastOf(o.since(before), "small"); n > 80 {
			w.Errorf("the small tenant's 20 jobs took the time of %d", n)
		}
	})
}

func TestOneWorkflowSharesBetweenManyKeys(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		var o office
		w.Patience = time.Hour
		w.Worker("a", worker.Config{Concurrency: 4}, textStep.Handle(func(ctx context.Context, in string) (string, error) { return "", o.do(ctx, in) }),
			story.Handle(func(f *taskhub.Flow, _ string) (string, error) {
				var calls []*taskhub.Future[string]
				for i := range 16*20 + 1 {
					key := fmt.Sprint("tenant-", i/20)
					calls = append(calls, textStep.Go(f, key, taskhub.FairBy(key)))
				}
				_, err := taskhub.All(f, calls...)
				return "", err
			}))
		hubtest.Want(w, hubtest.Start(w, story, ""), "")
		if n := lastOf(o.since(0), "tenant-16"); n > 3*17 {
			w.Errorf("the only call of the 17th key began after %d others", n)
		}
	})
}
