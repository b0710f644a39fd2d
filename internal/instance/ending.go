package instance

import (
	"maps"
	"slices"

	"github.com/leasehub/leasehub/internal/history"
)

func (in *Instance) startChild(c history.Event) {
	start := history.Work{Spec: *c.Spec, ID: c.Target, Input: c.Value}.Start(in.ref(c.Seq), in.now)
	start.Again = c.Seq <= in.RetriedTo
	in.send(start)
}

func (in *Instance) sendSignal(c history.Event) {
	in.send(history.Message{Kind: history.MsgSignal, To: c.Target, Name: c.Name, Value: c.Value, From: new(in.ref(c.Seq))})
}

func (in *Instance) tellChild(c history.Event, kind history.MessageKind, why error) {
	in.send(history.Message{Kind: kind, To: c.Target, Run: in.ref(c.Seq).Key(), Value: history.Fail(why)})
}

func (in *Instance) cancelStep(seq uint64) {
	switch s := in.steps[seq]; {
	case s == nil:
	case s.Kind == history.StartChild:
		in.tellChild(s.Event, history.MsgCancel, history.ErrCanceled)
	case s.Kind == history.RunActivity || s.Kind == history.TakePermit:
		in.cancelActivity(seq)
	}
}

// stop finishes the instance without asking its code, and its children with it.
func (in *Instance) stop(state history.State, failure history.Payload) {
	for _, c := range in.OpenSteps() {
		if c.Kind == history.StartChild {
			in.tellChild(c, history.MsgTerminate, history.ErrTerminated)
		}
	}
	in.append(history.Event{Kind: history.Stopped, State: state})
	in.finish(state, failure)
}

func (in *Instance) finish(state history.State, outcome history.Payload) {
	in.revokeAll()
	in.Final, in.Finished, in.Outcome = state, in.now, outcome
	in.Adopted, in.Suspended, in.Awaits, in.Stash = false, false, nil, nil
	in.Number, in.InLine, in.Watching, in.Alarm, in.Rewind = 0, false, false, 0, false
	in.Rewatch, in.Misses, in.Restarts = 0, 0, nil
	in.unblock()
	in.tellWatchers(state)
	in.steps, in.timers, in.ready = nil, nil, nil
	in.reply(in.Parent, state, outcome)
	in.effects.Endings = append(in.effects.Endings, history.Ending{ID: in.ID, Run: in.Run, Name: in.Name, State: state, Outcome: outcome})
	in.effects.Finished = append(in.effects.Finished, in.Record)
}

func (in *Instance) revokeAll() {
	for _, seq := range slices.Sorted(maps.Keys(in.Attempts)) {
		in.revoke(seq)
		in.returnPermits(seq)
	}
	in.Attempts = nil
}

func (in *Instance) continueAsNew(input history.Payload, unread []int) {
	in.revokeAll()
	old, cancels := in.Log, lateCancellations(in.Log)
	in.Generation, in.Seen, in.Awaits = in.Generation+1, 0, nil
	in.setLog(nil)

	// The signals wait for the code, but none overtakes a cancellation.
	kept := slices.Sorted(slices.Values(slices.Concat(unread, cancels)))
	ahead := len(kept)
	if len(cancels) > 0 {
		ahead = slices.Index(kept, cancels[0])
	}
	for _, i := range kept[:ahead] {
		in.Log = append(in.Log, old[i])
	}
	in.start(input)
	for _, i := range kept[ahead:] {
		in.append(old[i])
	}
	in.moveStarts(slices.Insert(kept, ahead, -1))
}

// lateCancellations finds those that came in the last turn, after the code had continued as new.
func lateCancellations(log []history.Event) (at []int) {
	returned, inputs := log[slices.IndexFunc(log, func(e history.Event) bool { return e.Kind == history.Continue })].After, 0
	for i, e := range log {
		if e.Kind.IsInput() {
			if inputs++; inputs > returned && e.Kind == history.Canceling {
				at = append(at, i)
			}
		}
	}
	return at
}
