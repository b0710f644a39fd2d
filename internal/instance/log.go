package instance

import (
	"cmp"
	"maps"
	"slices"

	"github.com/leasehub/leasehub/internal/history"
)

// OpenSteps returns the commands whose results are awaited, in order.
func (in *Instance) OpenSteps() []history.Event {
	open := make([]history.Event, 0, len(in.steps))
	for _, seq := range slices.Sorted(maps.Keys(in.steps)) {
		open = append(open, in.steps[seq].Event)
	}
	return open
}

func (in *Instance) setLog(log []history.Event) {
	in.Log, in.damage, in.limited = log, nil, nil
	in.steps, in.timers, in.ready = map[uint64]*step{}, map[uint64]history.Time{}, map[history.Route][]uint64{}
	if in.Live() {
		for _, e := range log {
			in.fold(e)
		}
	}
}

func (in *Instance) append(e history.Event) {
	e.At = in.now
	in.Log, in.effects.Changed = append(in.Log, e), true
	in.fold(e)
}

// fold keeps the derived state in step with the log.
func (in *Instance) fold(e history.Event) {
	if e.Kind.OpensStep() {
		in.steps[e.Seq] = &step{Event: e}
	}
	switch e.Kind {
	case history.SetTimer:
		in.timers[e.Seq] = e.Due
	case history.RunActivity, history.TakePermit:
		if a := in.Attempts[e.Seq]; a == nil || a.Place == "" && a.Due == 0 {
			in.markReady(e)
		}
	case history.CancelStep:
		if s := in.steps[e.Of]; s != nil && s.Kind != history.SetTimer {
			s.canceled = true
			return
		}
		fallthrough
	case history.Completed, history.Failed:
		delete(in.steps, e.Of)
		delete(in.timers, e.Of)
	default:
	}
}

// close ends an open step.
func (in *Instance) close(seq uint64, how history.EventKind, value history.Payload) {
	in.returnPermits(seq)
	delete(in.Attempts, seq)
	in.append(history.Event{Kind: how, Of: seq, Name: in.steps[seq].Name, Value: value})
}

func (in *Instance) start(input history.Payload) {
	in.Seq++
	in.Started = cmp.Or(in.Started, in.now)
	in.append(history.Event{Kind: history.Started, Seq: in.Seq, Name: in.Name, Value: input})
}
