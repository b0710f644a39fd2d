package taskhub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/leasehub/leasehub/internal/handler"
	"github.com/leasehub/leasehub/internal/model"
)

// Feed is the definition of a list of items of type T that a workflow or a job adds to, and that any
// process can follow live, such as lines of progress or a model's tokens. Each instance has its own list.
//
// Items are not part of a workflow's history. They survive a continue-as-new and a retry. They are deleted
// when the instance is purged, or a day after a later run has reused its id.
type Feed[T any] struct{ def definition }

type (
	// FeedOption is a setting of [NewFeed]. There are none yet.
	FeedOption interface{ applyFeed() }
	// ItemOption is a setting of [Feed.Write] and [Feed.Emit]. There are none yet.
	ItemOption interface{ applyItem() }
	// ReadOption is a setting of [Feed.Read]. There are none yet.
	ReadOption interface{ applyRead() }
)

// Item is one entry of a [Feed].
type Item[T any] struct {
	_ [0]func() // No == and no unkeyed literals, so that any field can be added.

	Offset int64     `json:"offset"` // 0 for the feed's first item, 1 for the next, and so on
	Value  T         `json:"value"`
	Time   time.Time `json:"time"`

	// These are 0 unless an activity or a job emitted it. When Attempt rises within one Step,
	// the activity has begun again. It goes on rising after a retry of the instance.
	Step    int `json:"step,omitempty"`
	Attempt int `json:"attempt,omitempty"`
}

// NewFeed defines a feed. Its name has up to 100 bytes.
func NewFeed[T any](name string, _ ...FeedOption) *Feed[T] {
	return &Feed[T]{newTypedDefinition[T, None]("feed", name)}
}

// Name is the feed's name.
func (d *Feed[T]) Name() string { return d.def.Name }

// Write adds an item from workflow code. It appears once, however often the code is replayed. Write does
// not wait and is not a step in the history, so adding or removing a call does not break running
// instances.
func (d *Feed[T]) Write(f *Flow, v T, _ ...ItemOption) error {
	if err := d.def.check(); err != nil {
		f.flow().Halt(err)
	}
	value, err := model.Encode(v)
	if err == nil {
		err = f.flow().Write(d.def.Name, value)
	}
	return d.wrap("write to", err)
}

// Emit adds an item from an activity or a job. ctx must be the context that its handler was given. Emit
// does not wait for storage, so that several items can be stored in one request. All of an attempt's items
// are stored, in order, before its outcome is. If its worker dies, its last items may be missing, and
// those of the next attempt follow.
func (d *Feed[T]) Emit(ctx context.Context, v T, _ ...ItemOption) error {
	value, err := model.Encode(v)
	switch a := handler.AttemptOf(ctx); {
	case err != nil || d.def.check() != nil:
		err = cmp.Or(d.def.check(), err)
	case a == nil:
		err = errors.New("the context is not that of an activity or a job: pass the handler's own")
	default:
		err = a.Emit(ctx, d.def.Name, value)
	}
	return d.wrap("emit to", err)
}

// Read yields an instance's items in order, from an offset on, and waits for more until the instance has
// finished, however it ends. To resume, pass the last item's Offset plus one.
//
// It keeps trying through outages of storage. An item that does not decode as a T comes with its Offset
// and an error, and reading can go on. Any other error ends the sequence, such as [ErrNotFound] or that of ctx.
// All the readers of one instance in a process share their requests to storage.
func (d *Feed[T]) Read(ctx context.Context, hub *Hub, id string, offset int64, _ ...ReadOption) iter.Seq2[Item[T], error] {
	return func(yield func(Item[T], error) bool) {
		err := d.def.check()
		if offset < 0 {
			err = fmt.Errorf("the offset is %d, and the first item's is 0", offset)
		}
		if err != nil {
			yield(Item[T]{}, d.wrap("read", err))
			return
		}
		for stored, err := range hub.client().Items(ctx, id, d.def.Name, uint64(offset)) {
			item := Item[T]{Offset: int64(stored.Offset), Time: stored.At.Std(), Step: int(stored.Step), Attempt: stored.Attempt}
			if err == nil {
				item.Value, err = decode[T](stored.Value, "an item")
			}
			if err != nil && !errors.Is(err, ctx.Err()) {
				err = fmt.Errorf("read feed %q of instance %q: %w", d.def.Name, model.Clip(id, model.MaxID), err)
			}
			if !yield(item, err) {
				return
			}
		}
	}
}

func (d *Feed[T]) wrap(verb string, err error) error {
	if err != nil {
		return fmt.Errorf("%s feed %q: %w", verb, d.def.Name, err)
	}
	return nil
}
