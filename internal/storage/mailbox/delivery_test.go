package mailbox_test

import (
	"errors"
	"testing"
	"time"

	"github.com/leasehub/leasehub/internal/storage/mailbox"
	"github.com/leasehub/leasehub/internal/testing/azuresim"
)

func TestADeliveryStaysHiddenAndIntactThroughManyRenewals(t *testing.T) {
	for name, hold := range map[string]func(r rig, p *process) *mailbox.Delivery{
		"received":  func(r rig, p *process) *mailbox.Delivery { return r.held(p, "body") },
		"sent held": func(r rig, p *process) *mailbox.Delivery { return must(p.SendHeld(r.Context(), []byte("body"))) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(r rig) {
				p := r.process("holder")
				d := hold(r, p)
				p.fail(azuresim.OpUpdateMessage, 3, azuresim.Busy)
				rival := r.process("rival")
				if _, err := rival.Receive(r.timeout(5*visibility), 1); err == nil || lost(d) {
					r.Fatal("the hold was lost")
				}
				r.check(d.Release(r.Context(), 0))
				if got := must(rival.Receive(r.timeout(soon), 1))[0]; string(got.Body) != "body" || got.Count != d.Count+1 || lost(d) {
					r.Errorf("got %q, delivery %d", got.Body, got.Count)
				}
			})
		})
	}
}

func TestShortLivedDeliveriesCostNoRenewal(t *testing.T) {
	simulate(t, func(r rig) {
		p := r.process("p")
		for range 50 {
			r.check(r.held(p, "").Delete(r.Context()))
		}
		if time.Sleep(2 * visibility); p.link.Counts().ByOp[azuresim.OpUpdateMessage] > 0 || len(r.sim.Messages("box")) > 0 {
			r.Errorf("made %v, and left %d messages", p.link.Counts().ByOp, len(r.sim.Messages("box")))
		}
	})
}

func TestDeleteWaitsForTheReceiptOfARenewalInFlight(t *testing.T) {
	simulate(t, func(r rig) {
		p := r.process("p")
		d := r.held(p, "")
		p.link.Intercept(func(req azuresim.Request) azuresim.Fault {
			if req.Op == azuresim.OpUpdateMessage {
				return azuresim.Delay(2 * time.Second)
			}
			return azuresim.Delay(3 * time.Second) // So that the renewal lands first.
		})
		time.Sleep(visibility/2 + time.Second)
		if r.check(d.Delete(r.Context())); len(r.sim.Messages("box")) > 0 {
			r.Error("the message is still there")
		}
	})
}

func TestAMessageThatCouldNotBeConsumedComesBackWhole(t *testing.T) {
	simulate(t, func(r rig) {
		p, rival := r.process("p"), r.process("rival")
		d := r.held(p, "body")
		p.fail(azuresim.OpDeleteMessage, 1000, azuresim.Busy)
		if d.Consume(r.timeout(visibility)) == nil {
			r.Fatal("it was deleted")
		}
		again := must(rival.Receive(r.timeout(2*visibility), 1))[0]
		if string(again.Body) != "body" {
			r.Errorf("got %q", again.Body)
		}
		if r.check(again.Consume(r.Context())); len(r.sim.Messages("box")) > 0 {
			r.Error("the message is still there")
		}
	})
}

func TestADeleteWhoseReplyIsLostSucceeds(t *testing.T) {
	simulate(t, func(r rig) {
		p := r.process("p")
		p.fail(azuresim.OpDeleteMessage, 1, azuresim.LoseReply)
		if r.check(r.held(p, "").Delete(r.Context())); len(r.sim.Messages("box")) > 0 {
			r.Error("the message is still there")
		}
	})
}

func TestAHoldIsLostBeforeItsMessageShowsAgain(t *testing.T) {
	for _, fault := range []azuresim.Fault{azuresim.Refuse, azuresim.Hang, azuresim.LoseReply} {
		t.Run(fault.String(), func(t *testing.T) {
			simulate(t, func(r rig) {
				p := r.process("holder")
				d := r.held(p, "")
				p.fail(azuresim.OpUpdateMessage, -1, fault)
				must(r.process("rival").Receive(r.timeout(2*visibility), 1))
				if !lost(d) {
					r.Error("two processes hold the message")
				}
				if err := d.Delete(r.Context()); !errors.Is(err, mailbox.ErrLost) {
					r.Errorf("Delete returned %v", err)
				}
			})
		})
	}
}

func TestADroppedDeliveryComesBack(t *testing.T) {
	simulate(t, func(r rig) {
		p := r.process("p")
		d := r.held(p, "")
		d.Drop()
		d.Drop()
		if got := must(p.Receive(r.timeout(visibility+soon), 1))[0]; got.Count != 2 || !lost(d) {
			r.Errorf("got delivery %d", got.Count)
		}
	})
}
