package model

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Envelope is the messages that one sender sends to a partition together.
type Envelope struct {
	// Stream is empty if the messages need no order. Otherwise they have the
	// positions First, First+1 and so on, and must wait for position Prev, the
	// last that was acknowledged. Those between belong to envelopes that the
	// sender gave up on.
	Stream   string    `json:"stream,omitempty"`
	Prev     uint64    `json:"prev,omitempty"`
	First    uint64    `json:"first,omitempty"`
	Messages []Message `json:"messages"`

	// After is the controls that were acknowledged before the ones in this envelope were
	// asked for, as the last position of each stream. It must wait for those too.
	After map[string]uint64 `json:"after,omitempty"`

	// Sent is when a client first tried to send it. The owner keeps only the copy that it reads
	// first, which may have been stored long after the one that was acknowledged.
	Sent Time `json:"sent,omitempty"`
}

// Last is the position of the last message.
func (e Envelope) Last() uint64 { return e.First + uint64(len(e.Messages)) - 1 }

// ClientStream names a new stream of a client.
func ClientStream(id string) string { return "c" + id }

// IsClientStream reports whether a stream is one that [ClientStream] named.
func IsClientStream(stream string) bool { return strings.HasPrefix(stream, ClientStream("")) }

// Check reports why an envelope from another process cannot be applied to the partition whose
// ids here reports.
func (e Envelope) Check(here func(id string) bool) error {
	if len(e.Messages) == 0 {
		return errors.New("it holds no messages")
	}
	if e.Stream != "" && (e.First <= e.Prev || e.First > 1<<62 || len(e.Stream) > 64) {
		return errors.New("its position on its stream is impossible")
	}
	for stream, position := range e.After {
		if !IsClientStream(stream) || len(stream) > 64 || position > 1<<62 {
			return errors.New("it waits for an impossible position on another stream")
		}
	}
	for _, m := range e.Messages {
		switch {
		case !m.Kind.Known():
			return fmt.Errorf("a message is of the unknown kind %q", m.Kind)
		case m.Kind == MsgReport && !m.Verdict.Known():
			return fmt.Errorf("a report has the unknown verdict %q", m.Verdict)
		case CheckID("id", m.To) != nil || !here(m.To):
			return errors.New("a message is for no instance of this partition")
		case m.Kind == MsgHint && m.Hint == nil,
			m.Kind == MsgStart && m.Spec == nil,
			(m.Kind == MsgStart || m.Kind == MsgRequest) && m.Spec != nil && (m.Spec.Run == "" || CheckName("name", m.Spec.Name) != nil),
			(m.Kind == MsgRequest || m.Kind == MsgEmit) && CheckName("name", m.Name) != nil,
			m.Kind == MsgWithdraw && m.From == nil:
			return fmt.Errorf("a %s message is incomplete", m.Kind)
		case len(m.Call) > 64 || len(m.Key) > 64:
			return errors.New("a message names an impossible call")
		case m.Kind == MsgHint && e.Stream != "": // Its position might never be committed.
			return errors.New("a hint is on a stream")
		case m.Kind == MsgTerminate && m.State != "" && !slices.Contains(FinalStates(), m.State):
			return errors.New("a terminate message names no final state")
		}
		if err := checkAddresses(m); err != nil {
			return fmt.Errorf("a %s message: %w", m.Kind, err)
		}
	}
	return nil
}

// checkAddresses checks where m may lead its instance to send things. A message to nobody
// would have its whole envelope refused, with those of other instances.
func checkAddresses(m Message) error {
	var errs []error
	if m.From != nil {
		errs = append(errs, CheckID("sender's id", m.From.ID))
	}
	if s := m.Spec; s != nil {
		errs = append(errs, CheckPool(s.Policy.Route(s.Name).Pool))
		if s.Parent != nil {
			errs = append(errs, CheckID("parent's id", s.Parent.ID))
		}
		if s.After != nil {
			errs = append(errs, CheckID("id to follow", s.After.ID))
		}
		for _, l := range s.Policy.Limits {
			errs = append(errs, CheckID("limit's id", l.ID()))
		}
	}
	return errors.Join(errs...)
}
