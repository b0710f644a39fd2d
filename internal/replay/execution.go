package replay

import (
	"log/slog"
	"maps"
	"slices"

	"github.com/leasehub/leasehub/internal/history"
)

// Func is a workflow's code. Its payloads are plain.
type Func func(f *Flow, input history.Payload) (history.Payload, error)

// Execution is one workflow's code, paused between turns.
type Execution struct{ f Flow }

// New returns an execution that has seen nothing.
func New(code Func, name, id, run string, log *slog.Logger) *Execution {
	x := &Execution{Flow{
		code: code, name: name, id: id, run: run,
		steps:    map[uint64]*Future{},
		signals:  map[string][]signal{},
		versions: map[string]int{},
	}}
	x.f.root = &scope{}
	x.f.log = slog.New(quietHandler{log.Handler(), &x.f})
	return x
}

// Fed is how many events of the log x has taken in or made.
func (x *Execution) Fed() int { return x.f.fed }

// Turn is what [Execution.Advance] works from.
type Turn struct {
	Events []history.Event // the log from [Execution.Fed] on, with the payloads that [Reads] names opened
	Seen   int             // the events of the whole log that earlier turns saw
	Seq    uint64          // the last number used
	Now    history.Time

	// Blamed, if not 0, asks for a [Result.Salvage] instead of a turn. It numbers the
	// first input whose failure is to be undone. Every payload must be opened, and the
	// execution is of no use afterwards.
	Blamed int

	// Strict is for code that is known to have made the log. Its commands must then
	// have the same values too, which later code is free to change.
	Strict bool
}

// Reads reports whether code reads the payload of an event of this kind.
func Reads(k history.EventKind) bool { return k.IsInput() || k == history.KeepValue }

// Result is what a turn decided.
type Result struct {
	Commands  []history.Event // to append to the log
	Status    history.Payload // zero if unchanged
	Awaits    []string        // the signals that the code waits for
	CleanedUp bool
	Salvage   *Salvage

	// Unread is where the log has signals for the next run. After a Continue that is all
	// that the code did not read. Otherwise it is those that came after the code had
	// returned or been canceled, and that no clean-up has read yet.
	Unread []int
}

// Advance runs the code over the events. An error means that the code panicked or
// does not match the log; x is then of no use but to be closed.
func (x *Execution) Advance(t Turn) (Result, error) {
	f := &x.f
	f.seq, f.turnAt, f.strict, f.result = t.Seq, t.Now, t.Strict, Result{}
	for _, e := range t.Events {
		switch {
		case e.Kind == history.KeepVersion:
			f.versions[e.Name] = int(e.Of)
		case e.Kind == history.Retried:
			f.retried = e.At
		case e.Kind.IsCommand():
			f.recorded = append(f.recorded, e)
		}
	}
	if t.Blamed != 0 {
		salvage, err := f.salvage(t)
		return Result{Salvage: salvage}, err
	}
	for i, e := range t.Events {
		if !e.Kind.IsInput() {
			continue
		}
		// The code must have given its commands again before it sees anything new, and
		// a step's own before its result, which it would otherwise miss.
		if f.replaying = f.fed+i < t.Seen; len(f.recorded) > 0 && (!f.replaying && f.recorded[0].After <= f.inputs || e.Of >= f.recorded[0].Seq) {
			break
		}
		f.take(e, f.fed+i)
		if f.runBranches(); f.err != nil {
			return Result{}, f.err
		}
	}
	if len(f.recorded) > 0 {
		return Result{}, f.mismatch(f.recorded[0], "does not")
	}
	f.fed += len(t.Events) + len(f.result.Commands)
	f.result.Awaits, f.result.CleanedUp = f.awaitedSignals(), f.cleanedUp
	switch {
	case f.continued:
		f.result.Unread = f.unreadSignals(0)
	case f.deaf():
		f.result.Unread = f.unreadSignals(f.late)
	}
	return f.result, nil
}

// Close ends the code's coroutines. Their deferred calls run, but any use of the
// Flow ends them there, so they can ask for nothing.
func (x *Execution) Close() {
	x.f.closed = true
	for _, b := range x.f.branches {
		b.kill()
	}
	x.f.branches = nil
}

// take applies an input, which is at the given index of the log.
func (f *Flow) take(e history.Event, index int) {
	f.inputs++
	f.now = max(f.now, e.At)
	if !f.deaf() || e.Kind == history.Canceling { // What came before a cancellation ends with it.
		f.late = index + 1
	}
	switch e.Kind {
	case history.Started:
		f.seed = history.Ref{Run: f.run, Seq: e.Seq}.Key()
		f.spawn(f.root, func() { f.main(e.Value) })
	case history.Signaled:
		f.signals[e.Name] = append(f.signals[e.Name], signal{e.Value, index, f.tick()})
	case history.Canceling:
		if f.canceled == nil && !f.ending {
			f.canceled = history.FailureOf(e.Value)
			f.spawn(f.root, func() { f.cancelScope(f.root) }) // Only a branch can give commands.
		}
	case history.Completed:
		f.closeStep(e.Of, e.Value, nil)
	case history.Failed:
		failure := history.FailureOf(e.Value)
		failure.Blame(uint64(f.inputs))
		f.closeStep(e.Of, history.Payload{}, failure)
	default:
	}
}

func (f *Flow) deaf() bool { return f.returned || f.canceled != nil }

func (f *Flow) awaitedSignals() []string {
	names := map[string]bool{}
	for _, b := range f.branches {
		for _, u := range b.awaited {
			if u.signal != "" {
				names[u.signal] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func (f *Flow) unreadSignals(from int) []int {
	var unread []int
	for _, buffered := range f.signals {
		for _, s := range buffered {
			if s.index >= from {
				unread = append(unread, s.index)
			}
		}
	}
	slices.Sort(unread)
	return unread
}
