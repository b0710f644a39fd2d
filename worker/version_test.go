package worker_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leasehub/leasehub/internal/testing/azuresim"
	"github.com/leasehub/leasehub/internal/testing/hubtest"
	"github.com/leasehub/leasehub/logging"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/admin"
	"github.com/leasehub/leasehub/worker"
)

var goOn = taskhub.NewSignal[bool]("go-on") // true to continue as new

func storyVersion(n int) taskhub.Handler {
	return story.Handle(func(f *taskhub.Flow, in string) (string, error) {
		for range n { // So that another version's history would not match.
			_ = f.Sleep(0)
		}
		if again, err := goOn.Receive(f); again || err != nil {
			return "", cmp.Or(err, story.ContinueAsNew(f, fmt.Sprint(in, n)))
		}
		return fmt.Sprint(in, n), nil
	}, taskhub.Version(n))
}

func startStories(w *hubtest.World, n int) (runs []*taskhub.Run[string]) {
	w.Helper()
	for range n {
		run := hubtest.Start(w, story, "v")
		w.UntilStatus(run.ID(), "waits for its signal", func(s *taskhub.Status) bool { return len(s.Signals) > 0 })
		runs = append(runs, run)
	}
	return runs
}

func finishStories(w *hubtest.World, runs []*taskhub.Run[string], want string) {
	w.Helper()
	for _, run := range runs {
		w.Check(goOn.Send(w.Context(), w.Hub, run.ID(), false))
		hubtest.Want(w, run, want)
	}
}

func wantVersions(w *hubtest.World, want string) {
	w.Helper()
	versions, err := admin.Versions(w.Context(), w.Hub, story.Name())
	w.Check(err)
	var got []string
	for _, v := range versions {
		got = append(got, fmt.Sprintf("%d:%d current=%t deletable=%t", v.Number, v.Unfinished, v.Current, v.Deletable))
	}
	if strings.Join(got, "; ") != want {
		w.Errorf("the versions are %q, want %q", got, want)
	}
}

func TestARollingDeployOfANewVersionBlocksNothing(t *testing.T) {
	hubtest.Simulate(t, hubtest.Unkind, func(w *hubtest.World) {
		old := w.Worker("old", worker.Config{}, storyVersion(0))
		before := startStories(w, 6)
		tried := w.Worker("tried", worker.Config{}, storyVersion(0), storyVersion(2))
		w.Until("both own some", func() bool { return len(w.Owners()) == 2 })
		during := startStories(w, 6)
		wantVersions(w, "0:12 current=true deletable=false; 2:0 current=false deletable=false")
		w.Check(tried.Stop()) // A rollback.
		finishStories(w, during, "v0")

		w.Worker("new", worker.Config{}, storyVersion(0), storyVersion(2))
		w.Check(old.Stop())
		time.Sleep(time.Second)
		after := startStories(w, 4)
		wantVersions(w, "0:6 current=false deletable=false; 2:4 current=true deletable=false")
		w.Check(goOn.Send(w.Context(), w.Hub, before[0].ID(), true))
		finishStories(w, before[:1], "v02")
		finishStories(w, before[1:], "v0")
		wantVersions(w, "0:0 current=false deletable=true; 2:4 current=true deletable=false")
		if s := w.Status(after[0].ID()); s.Version != 2 {
			w.Errorf("its status has version %d", s.Version)
		}
		if finishStories(w, after, "v2"); w.Logs.Count(logging.InstanceBlocked) > 0 {
			w.Error("an instance was blocked")
		}
	})
}

func TestNewInstancesTakeAVersionOnceItIsSaidToBeCurrent(t *testing.T) {
	for name, end := range map[string]func(*hubtest.Process){
		"stopped": func(old *hubtest.Process) { _ = old.Stop() }, // The owner has just read the workers.
		"killed": func(old *hubtest.Process) { // The owner's clock is behind the client's.
			old.Kill()
			time.Sleep(23 * time.Second) // So that Until looks often when it falls overdue.
		},
	} {
		t.Run(name, func(t *testing.T) {
			hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
				w.Sim.Link("new").SetMachineSkew(-900 * time.Millisecond)
				w.Worker("new", worker.Config{}, storyVersion(0), storyVersion(2))
				w.Until("it owns the partition", func() bool { return w.Owners()["new"] == 1 })
				old := w.Worker("old", worker.Config{}, storyVersion(0))
				before := startStories(w, 1)
				end(old)
				w.Until("version 2 is current", func() bool {
					versions, err := admin.Versions(w.Context(), w.Hub, story.Name())
					return err == nil && versions[1].Current
				})
				finishStories(w, startStories(w, 1), "v2")
				finishStories(w, before, "v0")
			}, taskhub.Partitions(1))
		})
	}
}

func TestAVersionIsNotDeletableWhileAStoppingOwnerCanStillBeginIt(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		old := w.Worker("old", worker.Config{}, storyVersion(0))
		w.Until("it owns the partition", func() bool { return w.Owners()["old"] == 1 })
		heir := w.Worker("new", worker.Config{}, storyVersion(0), storyVersion(2))
		heir.Link.Freeze() // So that the old worker serves on, after it has left the list.
		time.AfterFunc(2*time.Second, heir.Link.Thaw)
		go func() { _ = old.Stop() }() // Wait returns the same error.
		w.Until("it has left the list", func() bool {
			workers, err := admin.Workers(w.Context(), w.Hub)
			return err == nil && len(workers) == 1
		})
		wantVersions(w, "0:0 current=false deletable=true; 2:0 current=true deletable=false")
		finishStories(w, startStories(w, 1), "v2")
		w.Check(old.Wait())
	}, taskhub.Partitions(1))
}

func TestVersionsNamesAnUnresponsiveOwnerInsteadOfWaitingForEver(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		old := w.Worker("old", worker.Config{LeaseDuration: 3 * time.Minute}, storyVersion(0))
		w.Until("it owns the partition", func() bool { return w.Owners()["old"] == 1 })
		w.Worker("new", worker.Config{}, storyVersion(0), storyVersion(2))
		old.Kill()
		time.Sleep(30 * time.Second)
		_, err := admin.Versions(w.Context(), w.Hub, story.Name())
		w.WantError(err, nil, `worker "old"`, "partition 0")
	}, taskhub.Partitions(1))
}

func TestAVersionIsNotDeletableWhileAnOverdueWorkerMayComeBack(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		w.Worker("new", worker.Config{}, storyVersion(0), storyVersion(2))
		old := w.Worker("old", worker.Config{}, storyVersion(0))
		old.Link.Freeze()
		time.Sleep(25 * time.Second)
		wantVersions(w, "0:0 current=false deletable=false; 2:0 current=true deletable=false")
		old.Link.Thaw()
		time.Sleep(20 * time.Second)
		finishStories(w, startStories(w, 1), "v0")

		old.Kill()
		time.Sleep(time.Minute + time.Second)
		wantVersions(w, "0:0 current=false deletable=true; 2:0 current=true deletable=false")
	})
}

func TestOneFailedHeartbeatDoesNotEndADeploy(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		w.Worker("new", worker.Config{}, storyVersion(0), storyVersion(2))
		time.Sleep(500 * time.Millisecond) // The service's clock shows whole seconds.
		var failed atomic.Bool
		w.Worker("old", worker.Config{}, storyVersion(0)).Link.Intercept(func(r azuresim.Request) azuresim.Fault {
			if r.Writes && r.PartitionKey == "workers" && !failed.Swap(true) {
				return azuresim.Refuse
			}
			return azuresim.Pass
		})
		for start := time.Now(); time.Since(start) < 30*time.Second; {
			wantVersions(w, "0:0 current=true deletable=false; 2:0 current=false deletable=false")
		}
		if !failed.Load() {
			w.Error("no heartbeat failed")
		}
	})
}

func TestAnInstanceWaitsForAnOwnerThatHasItsCode(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		var a adder
		knowing := w.Worker("knowing", worker.Config{}, append(a.handlers(), storyVersion(1))...)
		old := w.Worker("old", worker.Config{}, a.handlers()...)
		w.Until("both own some", func() bool { return len(w.Owners()) == 2 })
		var runs []*taskhub.Run[string]
		for range 16 {
			runs = append(runs, hubtest.Start(w, story, "v", taskhub.ID(fmt.Sprint("story-", len(runs))), goOn.With(false)))
		}
		time.Sleep(10 * time.Minute)
		i := slices.IndexFunc(runs, func(r *taskhub.Run[string]) bool { return w.Status(r.ID()).State == taskhub.Running })
		if s := w.Status(runs[i].ID()); !strings.Contains(s.Held, `"old"`) || w.Logs.Count(logging.InstanceBlocked) > 0 {
			w.Fatalf("one was blocked, or the status is %+v", s)
		}
		w.Check(knowing.Stop())
		if s := w.UntilState(runs[i].ID(), taskhub.Blocked); s.Held != "" { // Now nobody has the code.
			w.Errorf("it is still held: %s", s.Held)
		}
		w.Worker("new", worker.Config{}, storyVersion(1))
		w.Check(old.Stop())
		for _, run := range runs {
			hubtest.Want(w, run, "v1")
		}
	})
}

func TestAnInstanceWhoseVersionWasDeletedSaysSo(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		first := w.Worker("first", worker.Config{}, storyVersion(0))
		run := startStories(w, 1)[0]
		w.Check(first.Stop())
		second := w.Worker("second", worker.Config{}, storyVersion(1))
		w.Check(goOn.Send(w.Context(), w.Hub, run.ID(), false))
		if s := w.UntilState(run.ID(), taskhub.Blocked); !strings.Contains(s.Blocked, "version 0 of workflow") {
			w.Errorf("the cause is %q", s.Blocked)
		}
		w.Check(second.Stop())
		w.Worker("third", worker.Config{}, storyVersion(0), storyVersion(1))
		hubtest.Want(w, run, "v0")
	})
}

func TestAMisplacedOrRepeatedVersionIsRefused(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		for words, handlers := range map[string][]taskhub.Handler{
			"two handlers":    {storyVersion(1), storyVersion(1)},
			"the lowest is 0": {storyVersion(-1)},
			"only a workflow": {errand.Handle(new(office).do, taskhub.Version(1))},
		} {
			_, err := worker.New(w.Hub, worker.Config{}, handlers...)
			w.WantError(err, nil, words)
		}
	})
}

func TestAVersionThatARetryNeedsIsNotDeletable(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		failing := story.Handle(func(f *taskhub.Flow, _ string) (string, error) { return textStep.Call(f, "", taskhub.Attempts(1)) })
		step := textStep.Handle(func(context.Context, string) (string, error) { return "", errors.New("down") })
		old := w.Worker("old", worker.Config{}, failing, step)
		run := hubtest.Start(w, story, "", taskhub.OrderedBy("lane"))
		w.UntilState(run.ID(), taskhub.Failed)
		w.Check(old.Stop())
		w.Worker("new", worker.Config{}, failing, storyVersion(1), step)
		w.UntilWaiting(hubtest.Start(w, story, "", taskhub.OrderedBy("lane")).ID())
		w.Check(w.Hub.Retry(w.Context(), run.ID()))
		time.Sleep(time.Minute)
		versions, err := admin.Versions(w.Context(), w.Hub, story.Name())
		if w.Check(err); versions[0].Deletable {
			w.Errorf("a %s instance needs version 0, which is %+v", w.Status(run.ID()).State, versions[0])
		}
	})
}

func TestAnInstanceThatHasNotBegunNeedsNoVersion(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		w.Worker("a", worker.Config{}, storyVersion(0), storyVersion(1))
		time.Sleep(5 * time.Second)
		w.Check(admin.Pause(w.Context(), w.Hub, story.Name()))
		time.Sleep(3 * time.Second)
		hubtest.Start(w, story, "")
		time.Sleep(5 * time.Second)
		wantVersions(w, "0:0 current=false deletable=true; 1:0 current=true deletable=false")
	})
}
