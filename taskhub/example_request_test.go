package taskhub_test

import (
	"context"
	"fmt"
	"time"

	"github.com/leasehub/leasehub/internal/testing/example"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/taskhubtest"
)

func ExampleNewRequest() {
	Quote := taskhub.NewRequest[int, int]("quote") // From a quantity to a price.
	Offer := taskhub.NewWorkflow[int, taskhub.None]("offer")
	offer := func(f *taskhub.Flow, unitPrice int) (taskhub.None, error) {
		Quote.Serve(f, func(_ *taskhub.Flow, quantity int) (int, error) { return quantity * unitPrice, nil })
		return taskhub.None{}, f.Sleep(24 * time.Hour)
	}

	withKit(func(kit *taskhubtest.Kit) {
		run := taskhubtest.Start(kit, Offer, 12)
		fmt.Println(taskhubtest.Ask(kit, Quote, run.ID(), 3))
	}, Offer.Handle(offer))
	// Output: 36 <nil>
}

// A handler's error goes to the caller, and the workflow carries on.
func ExampleRequest_Serve() {
	Bid := taskhub.NewRequest[int, int]("bid")
	Auction := taskhub.NewWorkflow[int, int]("auction")
	auction := func(f *taskhub.Flow, price int) (int, error) {
		Bid.Serve(f, func(_ *taskhub.Flow, bid int) (int, error) {
			if bid <= price {
				return 0, fmt.Errorf("bid more than %d", price)
			}
			price = bid
			return price, nil
		})
		err := f.Sleep(24 * time.Hour)
		return price, err
	}

	withKit(func(kit *taskhubtest.Kit) {
		run := taskhubtest.Start(kit, Auction, 100)
		fmt.Println(taskhubtest.Ask(kit, Bid, run.ID(), 120))
		fmt.Println(taskhubtest.Ask(kit, Bid, run.ID(), 110))
		fmt.Println(run.Wait())
	}, Auction.Handle(auction))
	// Output:
	// 120 <nil>
	// 0 bid more than 120
	// 120 <nil>
}

var (
	Basket   = taskhub.NewWorkflow[int, int]("basket")
	AddPrice = taskhub.NewRequest[int, int]("add-price")
)

// basket answers AddPrice with its new total, for a day.
func basket(f *taskhub.Flow, total int) (int, error) {
	AddPrice.Serve(f, func(_ *taskhub.Flow, price int) (int, error) {
		total += price
		return total, nil
	})
	err := f.Sleep(24 * time.Hour)
	return total, err
}

func ExampleRequest_Call() {
	hub, stop := example.Hub(Basket.Handle(basket)) // It answers AddPrice with its new total.
	defer stop()
	ctx := context.Background()

	run := example.Must(Basket.Start(ctx, hub, 0))
	fmt.Println(AddPrice.Call(ctx, hub, run.ID(), 30, taskhub.RequestID("click-9")))
	fmt.Println(AddPrice.Call(ctx, hub, run.ID(), 30, taskhub.RequestID("click-9"))) // A repeat adds nothing.
	// Output:
	// 30 <nil>
	// 30 <nil>
}

func ExampleRequest_CallFrom() {
	GiftWrap := taskhub.NewWorkflow[string, int]("gift-wrap")
	giftWrap := func(f *taskhub.Flow, basketID string) (int, error) { return AddPrice.CallFrom(f, basketID, 5) }

	withKit(func(kit *taskhubtest.Kit) {
		taskhubtest.Start(kit, Basket, 30, taskhub.ID("basket-7")) // It answers AddPrice with its new total.
		fmt.Println(taskhubtest.Start(kit, GiftWrap, "basket-7").Wait())
	}, Basket.Handle(basket), GiftWrap.Handle(giftWrap))
	// Output: 35 <nil>
}

// A status lists the requests that have no answer yet, by name.
func ExampleRequest_Name() {
	hub, stop := example.Hub()
	defer stop()
	ctx := context.Background()

	for _, open := range example.Must(hub.Status(ctx, "basket-7")).Requests {
		if open.Name == AddPrice.Name() && !open.Begun {
			fmt.Println("an item has waited since", open.Since)
		}
	}
}

func ExampleOrStart() {
	hub, stop := example.Hub(Basket.Handle(basket)) // It answers AddPrice with its new total.
	defer stop()
	ctx := context.Background()

	// The first call starts the basket, and the second finds it.
	empty := taskhub.OrStart(Basket.Work(0))
	fmt.Println(AddPrice.Call(ctx, hub, "basket-7", 30, empty))
	fmt.Println(AddPrice.Call(ctx, hub, "basket-7", 12, empty))
	// Output:
	// 30 <nil>
	// 42 <nil>
}

func ExampleFlow_Until() {
	Pledge := taskhub.NewRequest[int, int]("pledge")
	Campaign := taskhub.NewWorkflow[int, string]("campaign")
	campaign := func(f *taskhub.Flow, goal int) (string, error) {
		raised := 0
		Pledge.Serve(f, func(_ *taskhub.Flow, amount int) (int, error) {
			raised += amount
			return raised, nil
		})
		_, err := f.Until(func() bool { return raised >= goal }).Get(f)
		return fmt.Sprint("funded with ", raised), err
	}

	withKit(func(kit *taskhubtest.Kit) {
		run := taskhubtest.Start(kit, Campaign, 100)
		example.Must(taskhubtest.Ask(kit, Pledge, run.ID(), 70))
		example.Must(taskhubtest.Ask(kit, Pledge, run.ID(), 50))
		fmt.Println(run.Wait())
	}, Campaign.Handle(campaign))
	// Output: funded with 120 <nil>
}
