package client

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/leasehub/leasehub/internal/azure"
	"github.com/leasehub/leasehub/internal/history"
	"github.com/leasehub/leasehub/internal/store"
)

// hintTimeout bounds the wait for a hint, which only saves time.
const hintTimeout = 2 * time.Second

// write is a client's own change to an instance that is absent or finished. Only
// an owner writes a live one.
type write struct {
	store.Change
	record *history.Record // if the instance is live afterwards
	hint   *call[history.Message]
}

// write applies a change, or returns a [*store.ConflictError].
func (p *Partition) write(ctx context.Context, c store.Change, live *history.Record) error {
	w := &write{Change: c, record: live}
	if err := p.writes.do(ctx, w); err != nil {
		return err
	}
	if w.hint != nil {
		// The caller may be about to exit, leaving the instance to the next scan.
		ctx, cancel := context.WithTimeout(ctx, hintTimeout)
		defer cancel()
		_ = p.loose.wait(ctx, w.hint)
	}
	return nil
}

func (p *Partition) flushWrites(ctx context.Context, calls []*call[*write]) int {
	budget, n := store.NewBudget(1, 4<<10), 0
	for n < len(calls) && (budget.Take(calls[n].v.Writes, 0) || n == 0) {
		n++
	}

	for left := slices.Clone(calls[:n]); len(left) > 0; {
		etags, err := p.transact(ctx, left)
		if conflict, refused := errors.AsType[*store.ConflictError](err); refused {
			i := slices.IndexFunc(left, func(c *call[*write]) bool { return c.v.Touches(conflict.Key) })
			left[i].done <- err
			left = slices.Delete(left, i, i+1)
			continue
		}
		if err == nil {
			p.hint(ctx, left, etags)
		}
		answer(left, err)
		break
	}
	return n
}

// transact applies the calls' writes together. After a conflict they never will be.
// There are no ETags if the reply was lost.
func (p *Partition) transact(ctx context.Context, calls []*call[*write]) (map[string]azure.ETag, error) {
	token := p.NewToken()
	writes := []azure.Write{token}
	for _, c := range calls {
		writes = append(writes, c.v.Writes...)
	}
	tries := 0
	etags, err := azure.Fetch(ctx, func() (map[string]azure.ETag, error) {
		tries++
		return p.Submit(ctx, writes)
	})
	switch conflict, refused := errors.AsType[*store.ConflictError](err); {
	case refused && conflict.Key == token.Key: // An earlier try was applied.
		return nil, nil
	case refused && tries > 1: // One may yet land, when the row in its way has gone.
		if applied, err := p.Void(ctx, token); applied || err != nil {
			return nil, err
		}
	}
	return etags, err
}

// hint tells the owner of instances that have just become live.
func (p *Partition) hint(ctx context.Context, calls []*call[*write], etags map[string]azure.ETag) {
	var e history.Envelope
	var hinted []*write
	for _, c := range calls {
		if w := c.v; w.record != nil {
			row := w.Writes[0].Row
			e.Messages = append(e.Messages, history.Message{Kind: history.MsgHint, To: w.record.ID, Hint: store.NewHint(w.record, row, etags[row.Key])})
			hinted = append(hinted, w)
		}
	}
	if len(hinted) == 0 || p.handOff(ctx, e) {
		return
	}
	hints := make([]*call[history.Message], len(hinted))
	for i, w := range hinted {
		w.hint = newCall(ctx, e.Messages[i])
		hints[i] = w.hint
	}
	p.loose.add(hints...)
}

func conflicted(err error) bool {
	_, ok := errors.AsType[*store.ConflictError](err)
	return ok
}
