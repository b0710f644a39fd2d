package replay

import (
	"maps"
	"slices"
	"time"

	"github.com/leasehub/leasehub/internal/history"
	"github.com/leasehub/leasehub/logging"
)

// Future is the result of a step, a branch or a signal that may be yet to come.
type Future struct {
	kind   history.EventKind // of a step's command
	seq    uint64
	signal string
	scope  *scope // in which it was begun; for a branch, its own
	branch bool

	observed, canceling bool

	order int // when it became ready, or 0
	value history.Payload
	err   error
}

func (f *Flow) failed(err error) *Future { return &Future{order: f.tick(), err: err} }

// Refuse is the future of a call that cannot be made. It is logged, since it leaves nothing
// in the history and the code may never look at it.
func (f *Flow) Refuse(err error) *Future {
	f.log.Warn(logging.CallRefused, logging.Error, history.Clip(err.Error(), 1<<10))
	return f.failed(err)
}

// Activity asks for an activity.
func (f *Flow) Activity(name string, input history.Payload, p history.Policy) *Future {
	return f.openStep(history.Event{Kind: history.RunActivity, Name: name, Value: input, Policy: p})
}

// Child starts an instance. Without an id, one is made.
func (f *Flow) Child(id string, spec history.Spec, input history.Payload) *Future {
	return f.openStep(history.Event{Kind: history.StartChild, Name: spec.Name, Target: id, Spec: &spec, Value: input})
}

// Send signals an instance. The future ends when that has stored the signal.
func (f *Flow) Send(id, name string, value history.Payload) *Future {
	return f.openStep(history.Event{Kind: history.SendSignal, Name: name, Target: id, Value: value})
}

// Due is the time d from now, for a command. It counts from the turn and not from
// [Flow.Now], which lags after a suspension, so that no wait is cut short.
func (f *Flow) Due(d time.Duration) history.Time { return f.turnAt.Add(d) }

// Timer ends at the given time.
func (f *Flow) Timer(due history.Time) *Future {
	return f.openStep(history.Event{Kind: history.SetTimer, Due: due})
}

// Signal is the next signal of that name. It is taken from the buffer only by
// [Flow.Get], so a future that loses a race loses no signal.
func (f *Flow) Signal(name string) *Future { return &Future{signal: name, scope: f.enter().scope} }

// Go begins a branch.
func (f *Flow) Go(body func() error) *Future {
	if err := f.Err(); err != nil {
		return f.failed(err)
	}
	u := &Future{branch: true, scope: &scope{parent: f.current.scope}}
	f.spawn(u.scope, func() { f.resolve(u, history.Payload{}, body()) })
	return u
}

func (f *Flow) openStep(e history.Event) *Future {
	if err := f.Err(); err != nil {
		return f.failed(err)
	}
	u := &Future{kind: e.Kind, seq: f.command(e).Seq, scope: f.current.scope}
	f.steps[u.seq] = u
	return u
}

func (f *Flow) closeStep(seq uint64, value history.Payload, err error) {
	if u := f.steps[seq]; u != nil {
		delete(f.steps, seq)
		f.resolve(u, value, err)
	}
}

func (f *Flow) resolve(u *Future, value history.Payload, err error) {
	u.order, u.value, u.err = f.tick(), value, err
}

// readyAt is when u became ready, or 0.
func (f *Flow) readyAt(u *Future) int {
	// While forgotten activities are awaited, a branch would take a signal and end with it.
	if u.order == 0 && u.signal != "" && len(f.signals[u.signal]) > 0 && (!f.returned || f.ending) {
		return f.signals[u.signal][0].order
	}
	return u.order
}

// Ready reports whether Get would return at once.
func (f *Flow) Ready(u *Future) bool { return f.readyAt(u) != 0 }

// Get waits for u. A step that was canceled is still waited for, so that the code
// learns whether it took effect.
func (f *Flow) Get(u *Future) (history.Payload, error) {
	b := f.enter()
	u.observed, b.awaited = true, []*Future{u}
	f.park(func() bool { return f.Ready(u) || b.scope.canceled && !u.ends() })
	b.awaited = nil
	switch {
	case u.order != 0:
	case b.scope.canceled:
		return history.Payload{}, f.Err()
	default:
		s := f.signals[u.signal][0]
		f.signals[u.signal] = f.signals[u.signal][1:]
		u.order, u.value = s.order, s.value
	}
	return u.value, u.err
}

// ends reports whether u has been told to end, and so soon will.
func (u *Future) ends() bool { return u.canceling || u.branch && u.scope.canceled }

// First waits for any of the futures and returns the index of the one that became
// ready first.
func (f *Flow) First(futures []*Future) (int, error) {
	b := f.enter()
	for _, u := range futures {
		u.observed = true
	}
	b.awaited = futures
	f.park(func() bool { return b.scope.canceled || slices.ContainsFunc(futures, f.Ready) })
	b.awaited = nil
	if err := f.Err(); err != nil {
		return -1, err
	}
	first := -1
	for i, u := range futures {
		if at := f.readyAt(u); at != 0 && (first < 0 || at < f.readyAt(futures[first])) {
			first = i
		}
	}
	return first, nil
}

// Cancel asks u's work to stop.
func (f *Flow) Cancel(u *Future) {
	f.enter()
	switch {
	case u.branch: // Even one that has returned may have left steps open.
		f.cancelScope(u.scope)
	case u.order != 0 || u.canceling:
	case u.signal != "":
		f.resolve(u, history.Payload{}, history.ErrCanceled)
	case u.kind == history.SendSignal: // It is on its way.
	default:
		u.canceling = true
		f.command(history.Event{Kind: history.CancelStep, Of: u.seq})
		if u.kind == history.SetTimer {
			f.closeStep(u.seq, history.Payload{}, history.ErrCanceled)
		}
	}
}

func (f *Flow) cancelScope(s *scope) {
	s.canceled = true
	for _, b := range f.branches {
		if b.scope.within(s) {
			b.scope.canceled = true
		}
	}
	for _, u := range f.openSteps() {
		if u.scope.within(s) {
			f.Cancel(u)
		}
	}
}

// openSteps returns the open steps in a fixed order.
func (f *Flow) openSteps() []*Future {
	steps := make([]*Future, 0, len(f.steps))
	for _, seq := range slices.Sorted(maps.Keys(f.steps)) {
		steps = append(steps, f.steps[seq])
	}
	return steps
}
