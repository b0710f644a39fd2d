//go:build mutants

package simulation

import (
	"fmt"
	"strings"
	"testing"
)

// A mutant is the hub with one of its safeguards taken out.
type mutant struct {
	without        string
	file, was, now string
	feature        string
	caughtBy       check
}

var mutants = []mutant{
	{"the fence", "store/head.go", "azure.Replace(row, h.ETag)", "azure.Put(row)", "signals", oneWriter},
	{"repeat detection", "engine/admit/stream.go", "if s.admitted.Covers(own) {", "if false {", "signals", appliedOnce},
	{"outbox resending", "engine/outbox/outbox.go", "o.Send(stored, tasks)", "stored.Letters = nil; o.Send(stored, tasks)", "children", allFinishes},
	{"the second read of Pending", "client/pending.go", "after, err := h.Heads(ctx)", "after := before", "pending", linearizable},
	{"waiting for earlier envelopes", "engine/admit/stream.go", "s.admitted.Gap() > position", "true", "signals", orderKept},
	{"the clock's correction", "storage/azure/clock.go", "c.observe(sent, c.steady(), date)", "_, _ = sent, date", "timers", neverEarly},
	{"the sweep of uploads", "engine/sweep/sweep.go", "len(intents) == 0 || !warm", "len(intents) >= 0", "reuse", nothingLeft},
	{"catching up with the queue", "engine/admit/horizon.go", "return in.receiver.CatchUp(ctx)", "return nil", "deadlines", inTime},
	{"the order of controls", "client/stream.go", "e.After = controls.Latest", "_ = controls", "controls", orderKept},
	{"the check of goroutines", "replay/goroutine.go", "if onBranch() {", "if true {", "goroutine", contained},
	{"the isolation of attempts", "pool/isolate.go", "if s.running > 0 && (", "if false && (", "killers", contained},
	{"the check of a listener's key", "link/network.go", "if key != peer {", "if false {", "signals", nothingLost},
	{"waiting for the commit on a link", "route/server.go", "return true, owner.Deliver(ctx, *f.Deliver)", "go owner.Deliver(context.WithoutCancel(ctx), *f.Deliver); return true, nil", "signals", allFinishes},
	{"the recall of a RequestID", "engine/answer.go", "if known[i] {", "if false {", "requests", appliedOnce},
	{"the hold before a continue-as-new", "replay/settle.go", "if continues && h.last", "if false && h.last", "requests", nothingLost},
	{"discarding a failed operation's state", "builtin/entity.go", "c.Failure.IsZero() {\n\t\t\tstate", "true {\n\t\t\tstate", "entities", linearizable},
	{"discarding what a failed operation sent", "builtin/entity.go", "c.Failure, nil", "c.Failure, c.Sent", "transfers", appliedOnce},
	{"listening to the queues of priorities", "pool/listen.go", "slices.Contains(pools, q.Pool) {", "slices.Contains(pools, q.Pool) && false {", "ranks", allFinishes},
	{"the pause of a route", "pool/fleet.go", "Pauses.Of(route) != nil", "Pauses.Of(route) != nil && false", "pauses", pauseHolds},
	{"the look at a task's deadline", "pool/fleet.go", " || t.Overdue(r.Hub.Store().Now())", "", "expiry", neverLate},
	{"closing a debounced run to inputs", "model/debounce.go", " && r.Started == 0", "", "debounce", nothingLost},
	{"keeping a version", "engine/version.go", "u.ChoosesVersion()", "true", "versions", oneVersion},
	{"the RequestID of a signal", "request/call.go", `m.Key, err = KeyOf(o, "signal "`, `_, err = KeyOf(o, "signal "`, "repeats", appliedOnce},
	{"the id that a RequestID gives", "client/start.go", "cmp.Or(s.Key, s.Spec.Run)", "cmp.Or(s.Spec.Run)", "repeats", appliedOnce},
}

// These safeguards meet their case too seldom by chance, so a test of package worker stages it.
var stagedMutants = map[string]mutant{
	"TestAStartThatIsHeldUpOnALinkCannotLandLater":                  {without: "consent", file: "store/receipt.go", was: "azure.Replace(azure.Row{Key: key}, azure.AnyETag)", now: "azure.Put(azure.Row{Key: key})"},
	"TestAStartWhoseAnswerIsLostHappensOnce":                        {without: "the look at done rows", file: "client/direct.go", was: "end.Run == s.Spec.Run", now: "false"},
	"TestStrangersGetNoLinkAndCostFewReads":                         {without: "the check of a caller's key", file: "route/server.go", was: "return errStranger", now: "return nil"},
	"TestAFalseAlarmMovesPartitionsOnce":                            {without: "believing a death once", file: "route/peer.go", was: "believed = true", now: "believed = false"},
	"TestSilenceOnALinkTakesNoPartition":                            {without: "the need for a refusal", file: "route/peer.go", was: "errors.Is(err, syscall.ECONNREFUSED) && time.Since(lost) < deathWindow", now: "err != nil && !errors.Is(err, syscall.EINVAL)"},
	"TestAnActivityOnALinkRunsAgainIfItsWorkerDies":                 {without: "the repeat of a task whose link is lost", file: "pool/remote.go", was: "verdict = model.Interrupted", now: "return"},
	"TestAnInstanceWhoseTurnKillsItsProcessIsBlockedAfterAFewTries": {without: "the quarantine of turns", file: "engine/crash.go", was: "deaths >= quarantineAfter", now: "false"},
	"TestALongActivityOnALinkRunsOnceWhateverItsOwnerDoes":          {without: "backing by a queue message", file: "pool/take.go", was: "backed, err = x.HandOver(r.ctx)", now: "backed = false"},

	"TestItemsThatAreSentAgainAppearOnce":                                {without: "the numbering of items", file: "instance/feed.go", was: " || !item.Follows(a.Emitted)", now: ""},
	"TestAVerdictWaitsForItemsThatAreHiddenInTheQueue":                   {without: "the verdict following its items", file: "pool/execution.go", was: "if last.N > 0 {", now: "if false {"},
	"TestACopyOfAnAttemptWhoseItemsWereDroppedGivesNoResult":             {without: "the check of a copy's items", file: "pool/execution.go", was: "m.Emitted = last", now: ""},
	"TestAnAttemptThatWasTakenForDeadGivesNoResultOnceTheNextHasEmitted": {without: "the check of an earlier attempt's items", file: "instance/feed.go", was: "a.Emitted != report.Emitted", now: "false"},
}

func TestEachStagedSafeguardIsMissed(t *testing.T) {
	run := compileMutants(t, "../../../worker")
	for test, m := range stagedMutants {
		t.Run(m.without, func(t *testing.T) {
			if out := run(t, control, "-test.run", test); out != "PASS\n" {
				t.Fatalf("%s fails with its safeguard:\n%.5000s", test, out)
			}
			if out := run(t, m, "-test.run", test); !strings.Contains(out, "--- FAIL: "+test) {
				t.Fatalf("%s did not fail:\n%.5000s", test, out)
			}
		})
	}
}

func TestEachSafeguardIsMissed(t *testing.T) {
	run := compileMutants(t, ".")
	if out := run(t, control, "-test.run", "OnEverySeed"); out != "PASS\n" {
		t.Fatalf("the seeds fail with every safeguard:\n%.5000s", out)
	}
	for _, m := range mutants {
		t.Run(m.without, func(t *testing.T) {
			out := run(t, m, "-test.run", "OnEverySeed", "-seeds", "3000", "-feature", m.feature, "-until", string(m.caughtBy))
			_, violation, caught := strings.Cut(out, fmt.Sprintf("violation of %q", m.caughtBy))
			if !caught {
				t.Fatalf("the check %q did not fail:\n%.5000s", m.caughtBy, out)
			}
			violation, _, _ = strings.Cut(violation, "\n")
			t.Logf("caught by %q%.200s", m.caughtBy, violation)
		})
	}
}
