package main

import (
	"strings"
	"testing"

	"github.com/leasehub/leasehub/internal/testing/hubtest"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/admin"
	"github.com/leasehub/leasehub/worker"
)

func TestPausedWorkIsListedExplainedAndResumed(t *testing.T) {
	s := newShop(t, taskhub.Partitions(1))
	hubtest.Done(s.World, hubtest.Enqueue(s.World, email, ""))
	wantWords(t, s.refused("pause emial"), `did you mean "email"?`)
	wantWords(t, s.refused("pause email --pool mail"), "give one NAME")
	wantWords(t, s.refused("start email --priority 3"), "--priority", "from -2 to 2")
	wantWords(t, s.ok("pause --pool mail --reason", "the relay\x1b is down"), "resume", "--pool mail")
	check(t, s.worker.Stop()) // The next one knows of the pause from its start.
	s.ok(`start email "" --id held --priority 2 --fair-by acme --deadline 1h`)
	for _, line := range []string{"pauses", "status"} {
		wantWords(t, s.ok(line), "mail", `the relay\x1b is down`)
	}
	wantWords(t, s.ok("show held"), `pool "mail" is paused`, "Priority", "acme", "Deadline", "resume --hub "+s.HubName+" --pool mail")
	wantWords(t, s.refused("resume mail"), "--pool mail")
	s.ok("resume --pool mail")
	wantWords(t, s.ok("pauses"), "Nothing is paused")
}

func TestAVersionWithNoInstancesIsKeptIfItIsOldAndNewIfItIsNot(t *testing.T) {
	unused := admin.Version{Workers: []string{"a"}}
	wantWords(t, advice(unused, true), "keep it for now")
	wantWords(t, advice(unused, false), "it becomes current")
}

func TestVersionsSaysWhichCanBeDeletedAndRerunStartsAnother(t *testing.T) {
	s := &shop{World: hubtest.OnAzurite(t, taskhub.Partitions(1)), t: t}
	code := func(f *taskhub.Flow, _ string) (string, error) { return "slept", f.Sleep(1) }
	s.Worker("a", worker.Config{}, approval.Handle(code), approval.Handle(code, taskhub.Version(1)))
	hubtest.Want(s.World, hubtest.Start(s.World, approval, "", taskhub.ID("first")), "slept")
	lines := strings.Split(s.ok("versions approval"), "\n")
	wantWords(t, lines[1], "can be deleted: it has no instances left")
	wantWords(t, lines[2], "current")

	wantWords(t, s.refused("rerun first timer"), "show --history")
	wantWords(t, s.ok("rerun first 2 --id second"), "second")
	s.UntilState("second", taskhub.Completed)
	wantWords(t, s.ok("show second"), "Rerun of", "first", "Version")
}
