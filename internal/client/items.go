package client

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leasehub/leasehub/internal/keylock"
	"github.com/leasehub/leasehub/internal/model"
	"github.com/leasehub/leasehub/internal/wait"
)

const (
	// pageBytes is about how much of an instance's items its readers share.
	pageBytes = 8 << 20
	// Of the values that are larger than largeItem once opened, only the last is kept.
	largeItem = 16 << 10
)

var errPurged = fmt.Errorf("%w: it has been purged", model.ErrNotFound)

// pages is the items that a follower's readers have lately read.
type pages struct {
	reading keylock.Locks // by run and position
	large   atomic.Pointer[item]

	mu    sync.Mutex // guards the rest
	kept  []page     // oldest first
	bytes int
}

type page struct {
	run   string
	items []item
	bytes int
}

type item struct {
	model.Item
	plain wait.Shared[model.Payload]
}

func (ps *pages) find(run string, position uint64) []item {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, p := range slices.Backward(ps.kept) {
		if p.run == run && position >= p.items[0].Position && position <= p.items[len(p.items)-1].Position {
			return p.items[position-p.items[0].Position:]
		}
	}
	return nil
}

func (ps *pages) add(run string, items []model.Item) []item {
	p := page{run: run, items: make([]item, len(items)), bytes: 4 << 10} // So that there are few to search.
	for i, it := range items {
		p.items[i].Item, p.bytes = it, p.bytes+256+4*it.Value.Size()
	}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for ps.kept, ps.bytes = append(ps.kept, p), ps.bytes+p.bytes; ps.bytes > pageBytes && len(ps.kept) > 1; ps.kept = ps.kept[1:] {
		ps.bytes, ps.kept[0] = ps.bytes-ps.kept[0].bytes, page{}
	}
	return p.items
}

// page returns some of a run's items from a position on, or none if there is none there.
func (fo *follower) page(ctx context.Context, of *view, position uint64) ([]item, error) {
	turn := fo.pages.reading.Take(fmt.Sprint(of.Run, " ", position))
	defer turn.Done()
	if items := fo.pages.find(of.Run, position); items != nil {
		return items, nil
	}
	if err := turn.Wait(ctx); err != nil {
		return nil, err
	}
	if items := fo.pages.find(of.Run, position); items != nil {
		return items, nil
	}
	var items []model.Item
	err := fo.p.hub.Persist(ctx, func() (err error) {
		items, err = fo.p.Items(ctx, cmp.Or(of.Was, of.ID), of.Run, position)
		return err
	})
	if len(items) == 0 {
		return nil, err
	}
	return fo.pages.add(of.Run, items), nil
}

// open returns an item with a plain value.
func (fo *follower) open(ctx context.Context, it *item) (plain model.Item, err error) {
	if plain = it.Item; !it.Value.Packed() {
		return plain, nil
	}
	err = fo.p.hub.Persist(ctx, func() error {
		plain.Value, err = it.plain.After(ctx, time.Time{}, func(ctx context.Context) (model.Payload, error) { return fo.p.Open(ctx, it.Value) })
		return err
	})
	if plain.Value.Size() > largeItem {
		if last := fo.pages.large.Swap(it); last != nil && last != it {
			last.plain.Forget(func(model.Payload) bool { return true })
		}
	}
	return plain, err
}

// Items yields a feed's items with plain values, from an offset on, until the run that now has
// the id has finished. An error is the last that it yields.
func (h *Hub) Items(ctx context.Context, id, feed string, offset uint64) iter.Seq2[model.Item, error] {
	return func(yield func(model.Item, error) bool) {
		fo, v, err := h.follow(ctx, id)
		if err == nil {
			defer fo.leave()
			fo.edit(func() { fo.readers++ })
			defer fo.edit(func() { fo.readers-- })
			err = fo.eachItem(ctx, v, feed, offset, func(it model.Item) bool { return yield(it, nil) })
			if missing(err) {
				err = cmp.Or(fo.checkKept(ctx, v.Record), err)
			}
		}
		if err != nil {
			yield(model.Item{}, err)
		}
	}
}

// checkKept returns nil if a run's items should still be stored. Those of a replaced run are kept
// for as long as its ending.
func (fo *follower) checkKept(ctx context.Context, of model.Record) error {
	switch now, err := fo.fresh(ctx); {
	case err != nil || now.Run == of.Run:
		return err
	case !now.Replaces:
		return errPurged
	}
	return fo.p.hub.Persist(ctx, func() error {
		_, err := fo.p.hub.replacedRun(ctx, of)
		return err
	})
}

// eachItem starts at the position that is the offset, since no item's position is lower than its offset.
func (fo *follower) eachItem(ctx context.Context, first *view, feed string, offset uint64, yield func(model.Item) bool) (err error) {
	for v, position := first, offset; err == nil; {
		replaced := v.Run != first.Run
		if !replaced && position >= v.Items {
			if !v.Live() {
				return nil
			}
			v, err = fo.next(ctx, v)
			continue
		}
		var items []item
		switch items, err = fo.page(ctx, first, position); {
		case err != nil || len(items) > 0:
		case replaced && v.Replaces:
			return nil
		default:
			return errPurged
		}
		for i := range items {
			if position++; items[i].Feed != feed || items[i].Offset < offset {
				continue
			}
			it, err := fo.open(ctx, &items[i])
			if err = cmp.Or(ctx.Err(), err); err != nil || !yield(it) {
				return err
			}
		}
	}
	return err
}
