package instance

import (
	"errors"
	"fmt"
	"slices"

	"github.com/leasehub/leasehub/internal/history"
)

// Load returns the instance with the given record and whole log. If they do not agree,
// it is [Damaged].
func Load(r history.Record, log []history.Event) *Instance {
	in := &Instance{Record: r}
	if in.setLog(log); in.Live() {
		if err := in.check(); err != nil {
			return Damaged(r, log, fmt.Errorf("its stored record does not match its history: %w", err))
		}
	}
	return in
}

// check looks at all that the rest of this package takes on trust.
func (in *Instance) check() error {
	if in.Seen < 0 || in.Seen > len(in.Log) || in.Misses < 0 {
		return errors.New("a count is out of range")
	}
	for seq, a := range in.Attempts {
		s := in.steps[seq]
		if s == nil || a.Permits < 0 || a.Permits > len(s.Policy.Limits) || a.Asking && a.Permits == len(s.Policy.Limits) {
			return fmt.Errorf("step %d cannot have its attempt", seq)
		}
	}
	if slices.ContainsFunc(in.Log, func(e history.Event) bool { return e.Kind == history.StartChild && e.Spec == nil }) ||
		slices.ContainsFunc(in.Stash, func(m history.Message) bool { return m.Kind == history.MsgStart && m.Spec == nil }) {
		return errors.New("a start does not say of what")
	}
	return nil
}

// Damaged returns an instance of whose log only the tail can be read. It is
// blocked, and stashes its messages until a later [Load] succeeds.
func Damaged(r history.Record, tail []history.Event, cause error) *Instance {
	return &Instance{Record: r, Log: tail, damage: cause}
}

// Sound reports whether the instance has its whole log.
func (in *Instance) Sound() bool { return in.damage == nil }
