package mailbox

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/leasehub/leasehub/internal/storage/azure"
	"github.com/leasehub/leasehub/logging"
)

// ErrLost means that a delivery could not be settled because its pop receipt no
// longer works. The message may be delivered again.
var ErrLost = errors.New("the hold on the message was lost")

// Delivery is a message that is kept hidden until it is settled by Delete, Release
// or DeadLetter, or is dropped. It is safe for concurrent use.
//
// Settling ends the renewals even if it fails, and the message then comes back.
// A delivery that is lost can still be settled, if nobody has received it since.
type Delivery struct {
	ID    string
	Body  []byte
	Count int // how many times it has been received, this time included
	// Enqueued is by the service's clock, cut to the second.
	Enqueued time.Time

	box    *Box
	keeper *keeper
	meter  *meter // its receiver's, if it has one
	lost   chan struct{}

	turn    *semaphore.Weighted // held during a request, since each renewal replaces the receipt
	message azure.Message
	hidden  time.Time // until when the message is sure to be hidden
}

// hold starts renewing m, which was hidden by a request sent at the given time.
func (b *Box) hold(k *keeper, counts *meter, m azure.Message, body []byte, sent time.Time) *Delivery {
	d := &Delivery{
		ID: m.ID, Body: body, Count: m.Dequeues, Enqueued: m.Inserted,
		box: b, keeper: k, meter: counts, lost: make(chan struct{}),
		turn: semaphore.NewWeighted(1), message: m, hidden: sent.Add(b.opts.Visibility),
	}
	k.add(d, d.untilRenewal())
	return d
}

// Lost is closed if the hold ends unsettled: it could not be renewed, it was
// dropped, or its receiver or box was closed.
func (d *Delivery) Lost() <-chan struct{} { return d.lost }

// Drop stops renewing, with no request. It does nothing to a settled delivery.
func (d *Delivery) Drop() {
	if d.keeper.remove(d) {
		close(d.lost)
		d.meter.expectHidden(time.Now().Add(d.box.opts.Visibility))
		d.meter.update(func(f *flow) { f.settling, f.settled = f.settling+1, f.settled+1 })
	}
}

// Delete removes the message for good.
func (d *Delivery) Delete(ctx context.Context) error {
	return d.settle(ctx, func() error { return d.box.queue.Delete(ctx, d.message) })
}

// Consume is Delete, but frees the message's text before it waits for a connection. Even if it
// fails, nothing else may be done with d.
func (d *Delivery) Consume(ctx context.Context) error {
	return d.settle(ctx, func() error {
		d.message.Text = ""
		return d.box.queue.Delete(ctx, d.message)
	})
}

// Release lets the message be received again after delay, and rings the bell.
func (d *Delivery) Release(ctx context.Context, delay time.Duration) error {
	d.meter.expectHidden(time.Now().Add(delay))
	err := d.settle(ctx, func() error {
		_, err := d.box.queue.Hide(ctx, d.message, delay)
		return err
	})
	if err == nil {
		d.box.ringer.ring(ctx)
	}
	return err
}

// DeadLetter moves the message to the dead-letter queue, and logs that. It copies
// before it deletes, so a failure can leave the message in both.
func (d *Delivery) DeadLetter(ctx context.Context, cause error) error {
	b := d.box
	letter := DeadLetter{Queue: b.opts.Name, Cause: cause.Error(), Count: d.Count, Text: d.message.Text}
	if _, _, err := b.enqueue(ctx, b.dead, letter.wrap(), 0); err != nil {
		d.Drop()
		return err
	}
	b.log.ErrorContext(ctx, logging.MessageDeadLettered, logging.MessageID, d.ID, logging.Attempt, d.Count, logging.Error, cause)
	return d.Delete(ctx)
}

func (d *Delivery) settle(ctx context.Context, request func() error) error {
	if d.keeper.remove(d) {
		d.meter.update(func(f *flow) { f.settling++ })
		defer d.meter.update(func(f *flow) { f.settled++ })
	}
	if err := d.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer d.turn.Release(1)
	tries := 0
	err := azure.Retry(ctx, func() error {
		tries++
		return request()
	})
	switch {
	case !azure.ReceiptLost(err):
		return err
	case tries > 1: // Most likely an earlier try spent the receipt, and its reply was lost.
		return nil
	}
	return ErrLost
}

// renew makes one try, and schedules the next.
func (d *Delivery) renew(ctx context.Context) {
	if d.turn.Acquire(ctx, 1) != nil {
		return
	}
	defer d.turn.Release(1)
	if !d.keeper.holds(d) {
		return
	}
	ctx, cancel := context.WithDeadline(ctx, d.hidden)
	defer cancel()
	sent, visibility := time.Now(), d.box.opts.Visibility
	switch receipt, err := d.box.queue.Hide(ctx, d.message, visibility); {
	case err == nil:
		d.message.Receipt, d.hidden = receipt, sent.Add(visibility)
		d.keeper.schedule(d, d.untilRenewal())
	case azure.ReceiptLost(err) || !time.Now().Before(d.hidden):
		d.Drop()
	default:
		d.keeper.schedule(d, min(azure.Backoff(0, visibility/10, visibility), time.Until(d.hidden)))
	}
}

func (d *Delivery) untilRenewal() time.Duration {
	return time.Until(d.hidden) - d.box.opts.Visibility/2
}
