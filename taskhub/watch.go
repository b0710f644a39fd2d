package taskhub

import (
	"context"
	"errors"
	"iter"
	"reflect"

	"github.com/leasehub/leasehub/internal/model"
)

// WatchOption is a setting of [Hub.Watch]. There are none yet.
type WatchOption interface{ applyWatch() }

// Watch yields an instance's status now, and again whenever it has changed, up to a final state. Changes
// that come faster than they can be read appear as one. If a reader must see every event, use a [Feed].
//
// It keeps trying through outages of storage. An error ends the sequence: [ErrNotFound], or that of ctx.
// All the watchers of one instance in a process share their requests to storage.
func (h *Hub) Watch(ctx context.Context, id string, _ ...WatchOption) iter.Seq2[*Status, error] {
	return func(yield func(*Status, error) bool) {
		var last *Status
		blobs := map[string]model.Payload{}
		for in, err := range h.client().Watch(ctx, id) {
			var s *Status
			if err == nil {
				err = h.client().Persist(ctx, func() (err error) {
					r := reader{ctx: ctx, hub: h, damage: in.Damage, known: blobs, blobs: map[string]model.Payload{}}
					if s, err = r.read(in.Instance); err == nil && in.Purged(ctx, r.damage) {
						err = ErrNotFound
					}
					blobs = r.blobs
					return err
				})
			}
			switch {
			case errors.Is(err, ctx.Err()) && err != nil:
				yield(nil, ctx.Err())
				return
			case err != nil:
				yield(nil, onInstance("watch", id, err))
				return
			case reflect.DeepEqual(s, last), s.Unreadable != "" && in.Outdated(ctx):
				continue
			}
			if last = new(*s); !yield(s, nil) {
				return
			}
		}
	}
}
