package taskhub

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/leasehub/leasehub/internal/client"
	"github.com/leasehub/leasehub/internal/model"
)

// State is where an instance stands.
type State string

// The states. The last five are final.
const (
	Scheduled  State = "scheduled" // it waits for its time, its parent or its turn in its lane
	Running    State = "running"   // also while it waits, for a signal or for a worker
	Suspended  State = "suspended"
	Blocked    State = "blocked" // its code cannot run; Status.Blocked says why
	Completed  State = "completed"
	Failed     State = "failed"
	Canceled   State = "canceled"
	Terminated State = "terminated"
	Skipped    State = "skipped"
)

// Final reports whether an instance in this state has finished.
func (s State) Final() bool { return slices.Contains(model.FinalStates(), model.State(s)) }

// Status is all that is known of an instance.
type Status struct {
	ID     string   `json:"id"`
	Name   string   `json:"name"`
	Kind   string   `json:"kind"` // "workflow", "job", "batch", "entity", "limit" or "schedule"
	State  State    `json:"state"`
	Tags   []string `json:"tags,omitempty"`
	Parent string   `json:"parent,omitempty"` // the id of the workflow, batch or schedule that started it
	After  string   `json:"after,omitempty"`  // the id that it is a continuation of
	Lane   string   `json:"lane,omitempty"`   // from [OrderedBy]
	Unique string   `json:"unique,omitempty"`

	Debounce string `json:"debounce,omitempty"` // the key given to [Debounce]
	Priority int    `json:"priority,omitempty"`
	FairBy   string `json:"fairBy,omitempty"`
	Version  int    `json:"version,omitempty"` // of its workflow's code, once that has begun
	// Held says why the instance waits, if its name or pool is paused or its worker does not yet have its
	// code. It continues once that ends.
	Held string `json:"held,omitempty"`

	Created  time.Time `json:"created"`
	StartAt  time.Time `json:"startAt,omitzero"` // if it was delayed
	Started  time.Time `json:"started,omitzero"` // zero until an owner has begun it; a limit or a schedule begins at once
	Finished time.Time `json:"finished,omitzero"`
	Deadline time.Time `json:"deadline,omitzero"`
	Tick     time.Time `json:"tick,omitzero"` // see [Flow.Tick]

	Input   json.RawMessage `json:"input,omitempty"` // the latest, after a continue-as-new
	Output  json.RawMessage `json:"output,omitempty"`
	Custom  json.RawMessage `json:"custom,omitempty"` // from [Flow.SetStatus]; of an entity, its state
	Failure *Failure        `json:"failure,omitempty"`
	Blocked string          `json:"blocked,omitempty"`

	CleanedUp bool `json:"cleanedUp,omitempty"` // its clean-ups have run, so [Hub.Retry] needs [DespiteCleanup]
	// RetryDrops names a step that completed because of the failure, such as a refund. A retry
	// would drop it, so [Hub.Retry] needs [DespiteCleanup].
	RetryDrops string `json:"retryDrops,omitempty"`

	Unread    []UnreadSignal `json:"unread,omitempty"`    // oldest first
	Unawaited []Unawaited    `json:"unawaited,omitempty"` // the latest 100

	// When a new run takes the id of a failed run, the hub keeps the failed run under another id.
	Earlier  string `json:"earlier,omitempty"`  // the id of the last such run before this one
	FormerID string `json:"formerId,omitempty"` // on such a failed run, the id that it used to have

	RerunOf string `json:"rerunOf,omitempty"` // the id that [Hub.Rerun] was given

	Steps   []Step   `json:"steps,omitempty"`   // that it waits for
	Signals []string `json:"signals,omitempty"` // likewise; the first 100 by name

	Requests []OpenRequest `json:"requests,omitempty"` // oldest first; of an entity, the operations that wait
	Feeds    []string      `json:"feeds,omitempty"`    // the names of those that have items

	// Unreadable says why some value or the history is left out, if one is: its
	// blob is missing, or the hub was opened without its codec.
	Unreadable string `json:"unreadable,omitempty"`

	History *History `json:"history,omitempty"` // only [WithHistory]
}

// Step is something that an instance has begun and waits for.
type Step struct {
	Number int       `json:"number"`
	Kind   string    `json:"kind"` // "activity", "timer", "child", "signal", "request" or "permit"
	Name   string    `json:"name,omitempty"`
	Target string    `json:"target,omitempty"` // the id of the child, the receiver or the limit
	Since  time.Time `json:"since"`
	Due    time.Time `json:"due,omitzero"` // of a timer, a retry or a timeout

	// Of an activity:
	Pool     string          `json:"pool,omitempty"`
	Stage    string          `json:"stage,omitempty"`   // "limited", "backlog", "paused", "running", "queued" (or running elsewhere), "retrying" or "outside"
	Attempt  int             `json:"attempt,omitempty"` // how many have begun
	Failure  *Failure        `json:"failure,omitempty"` // the last
	Progress json.RawMessage `json:"progress,omitempty"`
}

// UnreadSignal is a signal that the workflow's code has not read.
type UnreadSignal struct {
	_ [0]func() // No == and no unkeyed literals, so that any field can be added.

	Name  string          `json:"name"`
	Time  time.Time       `json:"time"`
	Value json.RawMessage `json:"value,omitempty"` // only for the first 100 signals, if small, unless [WithHistory] is given

	SetAside bool   `json:"setAside,omitempty"` // it does not decode, and will never be read
	Cause    string `json:"cause,omitempty"`    // why it does not decode
	Waiting  bool   `json:"waiting,omitempty"`  // it is kept for the next run: see [Signal.With]
}

// OpenRequest is a request or an operation that has yet to be answered.
type OpenRequest struct {
	_ [0]func() // No == and no unkeyed literals, so that any field can be added.

	Name  string    `json:"name"`
	Since time.Time `json:"since"`
	Begun bool      `json:"begun,omitempty"` // otherwise it waits for [Request.Serve], or for its entity
}

// Unawaited is a call from workflow code that failed or was refused, and whose result the code never asked
// for. See [Status].
type Unawaited struct {
	_ [0]func() // No == and no unkeyed literals, so that any field can be added.

	Step    int      `json:"step,omitempty"` // 0 if it never began, or is a branch from [Go]
	Name    string   `json:"name,omitempty"`
	Failure *Failure `json:"failure,omitempty"`
}

// StatusOption is a setting of [Hub.Status].
type StatusOption interface{ withHistory() bool }

// WithHistory has [Hub.Status] read the whole history, with every value in it.
func WithHistory() StatusOption { return withHistory{} }

type withHistory struct{}

func (withHistory) withHistory() bool { return true }

// Status reads an instance, or returns [ErrNotFound].
func (h *Hub) Status(ctx context.Context, id string, opts ...StatusOption) (*Status, error) {
	blobs := map[string]model.Payload{}
	s, err := client.Reread(func() (*Status, error) { return h.readStatus(ctx, id, blobs, opts) })
	if s == nil {
		return nil, onInstance("read", id, err)
	}
	return s, nil
}

// readStatus returns what it could read of a damaged instance, with the damage as the error.
func (h *Hub) readStatus(ctx context.Context, id string, blobs map[string]model.Payload, opts []StatusOption) (*Status, error) {
	in, err := h.client().Inspect(ctx, id)
	if in == nil {
		return nil, err
	}
	r := reader{ctx: ctx, hub: h, damage: err, known: blobs, blobs: blobs}
	withLog := in.Sound() && slices.ContainsFunc(opts, StatusOption.withHistory)
	if withLog {
		r.status(in) // Its values are read first, since the next turn may replace them.
		for i := range in.Log {
			for p := range in.Log[i].Payloads {
				*p = r.open(*p)
			}
		}
	}
	s, err := r.read(in)
	if err != nil {
		return nil, err
	}
	if withLog {
		in.Outcome = r.open(in.Outcome)
		s.History = (*History)(model.Save(&in.Record, in.Log, s.Unreadable))
	}
	return s, r.damage
}
