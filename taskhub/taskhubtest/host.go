package taskhubtest

import (
	"fmt"

	"github.com/leasehub/leasehub/internal/history"
	"github.com/leasehub/leasehub/internal/instance"
)

// epoch never changes, since the kit never loses a lease.
const epoch = 1

// hosted is what the kit has under one id, which may be no instance.
type hosted struct {
	*instance.Instance
	paused
	machine instance.Machine // of its run, if it is of one of the hub's own kinds
	key     string           // the lane or the unique key that it has

	inbox []history.Message
	due   bool
	alarm *alarm

	startInInbox bool
}

func (h *hosted) String() string { return fmt.Sprintf("%s %q (id %q)", h.Kind, h.Name, h.ID) }

// starting reports whether a start is on its way or waits, so that another run may take the id.
func (h *hosted) starting() bool { return h.startInInbox || len(h.Restarts) > 0 }

func (k *Kit) host(id string) *hosted {
	if k.instances[id] == nil {
		k.instances[id] = &hosted{Instance: instance.Load(history.Record{}, nil)}
	}
	return k.instances[id]
}

func (k *Kit) post(m history.Message) {
	h := k.host(m.To)
	h.inbox, h.startInInbox = append(h.inbox, m), h.startInInbox || m.Kind == history.MsgStart
	k.wake(h)
}

func (k *Kit) wake(h *hosted) {
	if !h.due {
		k.due, h.due = append(k.due, h), true
	}
}

// step is the engine's step, with nothing to commit.
func (k *Kit) step(h *hosted) error {
	h.Begin(k.now, epoch)
	for _, m := range h.inbox {
		h.Accept(m)
	}
	h.inbox, h.startInInbox = nil, false
	k.takeKey(h)
	h.Tick()
	if err := k.turn(h); err != nil {
		return err
	}
	var tasks []history.Task
	h.Dispatch(epoch, func(t history.Task) history.Place {
		tasks = append(tasks, t)
		return history.Local
	})
	effects := h.End()
	k.releaseKey(h)
	for _, end := range effects.Endings {
		k.endings[end.Run] = end
	}

	if h.alarm.stop(); h.Wake != 0 {
		h.alarm = k.schedule(h.Wake, func() error {
			k.wake(h)
			return nil
		})
	}
	if h.NeedsTurn() {
		k.wake(h)
	}
	for _, m := range effects.Messages {
		k.post(m)
	}
	if err := k.revoke(effects.Revoked); err != nil {
		return err
	}
	for _, t := range tasks {
		if err := k.begin(t, k.report); err != nil {
			return err
		}
	}
	return nil
}
