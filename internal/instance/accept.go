package instance

import (
	"cmp"
	"fmt"

	"github.com/leasehub/leasehub/internal/history"
)

// Accept takes in a message. One for a run that has finished changes nothing.
func (in *Instance) Accept(m history.Message) {
	switch {
	case m.Kind == history.MsgHint:
	case !in.Sound() && in.Live() && m.Kind != history.MsgTerminate:
		if m.Kind != history.MsgUnblock {
			in.Stash, in.effects.Changed = append(in.Stash, m), true
		}
	case m.Kind == history.MsgStart:
		in.acceptStart(m)
	case m.Kind == history.MsgWatch:
		in.acceptWatch(m)
	case in.Run == "" || m.Run != "" && m.Run != in.Run:
		in.reply(m.From, history.StateFailed, history.Fail(fmt.Errorf("instance %q: %w", m.To, history.ErrNotFound)))
	case in.Final == history.StateFailed && m.Kind == history.MsgTerminate && m.State == history.StateCompleted:
		in.stop(m.State, m.Value) // A person has done the rest.
	case !in.Live():
		in.reply(m.From, history.StateFailed, history.Fail(fmt.Errorf("instance %q: %w", m.To, history.ErrFinished)))
	default:
		in.acceptLive(m)
	}
}

func (in *Instance) acceptLive(m history.Message) {
	if in.stashes(m) {
		if m.Kind == history.MsgCancel {
			in.setSuspended(false)
		}
		in.Stash, in.effects.Changed = append(in.Stash, m), true
		in.reply(m.From, history.StateCompleted, history.Payload{})
		return
	}
	switch m.Kind {
	case history.MsgSignal:
		in.signal(m)
	case history.MsgGrant:
		in.acceptGrant(m)
	case history.MsgEnded:
		in.acceptEnded(m)
	case history.MsgProceed:
		if in.InLine && in.Number == m.Seq {
			in.InLine, in.effects.Changed = false, true
		}
	case history.MsgReply:
		if in.steps[m.Seq] == nil {
			return
		}
		if m.State == history.StateCompleted {
			in.close(m.Seq, history.Completed, m.Value)
		} else {
			in.close(m.Seq, history.Failed, m.Value)
		}
	case history.MsgReport:
		in.acceptReport(m)
	case history.MsgCancel:
		if in.Started == 0 || in.Gated() {
			in.stop(history.StateCanceled, m.Value)
			return
		}
		in.setSuspended(false) // Or its clean-up could not run.
		in.append(history.Event{Kind: history.Canceling, Value: m.Value})
	case history.MsgTerminate:
		in.stop(cmp.Or(m.State, history.StateTerminated), m.Value)
	case history.MsgSuspend, history.MsgResume:
		in.setSuspended(m.Kind == history.MsgSuspend)
	case history.MsgUnblock:
		in.unblock()
	default:
	}
}

func (in *Instance) signal(m history.Message) {
	if len(in.Log) >= history.MaxEvents {
		in.overflow()
		in.Accept(history.Message{Kind: history.MsgSignal, To: m.To, From: m.From})
		return
	}
	in.append(history.Event{Kind: history.Signaled, Name: m.Name, Value: m.Value})
	in.reply(m.From, history.StateCompleted, history.Payload{})
}

func (in *Instance) setSuspended(suspended bool) {
	if in.Suspended == suspended {
		return
	}
	if in.Suspended = suspended; suspended {
		in.append(history.Event{Kind: history.Paused})
	} else {
		in.append(history.Event{Kind: history.Resumed})
	}
}

// acceptStart starts a child, or starts and signals. A parent that was retried
// asks again for the same run.
func (in *Instance) acceptStart(m history.Message) {
	again := in.Run == m.Spec.Run
	switch {
	case in.Live() && (again || m.Name != ""):
	case again && in.Final == history.StateCompleted:
		in.reply(in.Parent, in.Final, in.Outcome)
	case again && in.Final == history.StateFailed && !in.CleanedUp && in.Sound():
		in.Revive()
		in.Adopted, in.effects.Changed = true, true
		in.setLog(in.Log)
		in.beginRetry()
	case again || in.Run == "" || !in.Live() && m.Spec.Reuse:
		old := in.Record
		in.Record = history.NewRecord(m.To, *m.Spec, m.Input, in.now)
		if again {
			in.Seq, in.Generation = old.Seq, old.Generation+1
		}
		in.Adopted, in.effects.Changed = true, true
		in.setLog(nil)
	default:
		in.reply(m.Spec.Parent, history.StateFailed, history.Fail(fmt.Errorf("instance %q: %w", m.To, history.ErrExists)))
	}
	if m.Name != "" && in.Live() {
		mayMiss := in.Kind == history.KindWorkflow && in.Started != 0
		in.acceptLive(history.Message{Kind: history.MsgSignal, To: m.To, Name: m.Name, Value: m.Value})
		switch {
		case !in.Live() && !again: // The log was full.
			in.acceptStart(m)
			return
		case in.Live() && mayMiss:
			in.keepStart(m)
		}
	}
	in.reply(m.From, history.StateCompleted, history.Payload{})
}
