package client

import (
	"context"
	"iter"

	"github.com/leasehub/leasehub/internal/model"
)

// State reads an entity's plain state, or returns [model.ErrNotFound].
func (h *Hub) State(ctx context.Context, id string) (model.Payload, error) {
	return Reread(func() (model.Payload, error) {
		in, err := h.Find(ctx, id)
		if err != nil {
			return model.Payload{}, err
		}
		if in.Status.IsZero() {
			return model.Payload{}, model.ErrNotFound
		}
		return h.store.Open(ctx, in.Status)
	})
}

// EntityKeys yields an entity's keys, one partition after another. If after is not empty, it goes
// on from that key. A key that has only operations waiting is among them.
func (h *Hub) EntityKeys(ctx context.Context, name, after string) iter.Seq2[string, error] {
	const page = 1000
	return func(yield func(string, error) bool) {
		if err := h.Check(); err != nil {
			yield("", err)
			return
		}
		n, last := 0, after
		if last != "" {
			n = h.PartitionOf(model.EntityID(name, last)).N
		}
		for n < len(h.partitions) {
			keys, err := h.partitions[n].EntityKeys(ctx, name, last, page)
			if err != nil {
				yield("", err)
				return
			}
			for _, last = range keys {
				if !yield(last, nil) {
					return
				}
			}
			if len(keys) < page {
				n, last = n+1, ""
			}
		}
	}
}
