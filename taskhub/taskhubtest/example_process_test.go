package taskhubtest_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/leasehub/leasehub/taskhub/process"
	"github.com/leasehub/leasehub/taskhub/taskhubtest"
)

func ExampleEarlierCursor() {
	t := new(spy) // In a test, this is its *testing.T.
	defer t.end()
	kit := taskhubtest.New(t)
	poll := process.New[int]("poll", process.Every(time.Hour))
	kit.Register(poll.Handle(func(ctx context.Context, r *process.Run[int]) error { return r.Save(ctx, r.Cursor()+10) }))

	p := taskhubtest.StartProcess(kit, poll, taskhubtest.EarlierCursor(500))
	kit.Settle()
	fmt.Println(p.Status().Cursor)
	// Output: 510
}

func ExampleProcess_Status() {
	t := new(spy) // In a test, this is its *testing.T.
	defer t.end()
	kit := taskhubtest.New(t)
	poll := process.New[int]("poll", process.Every(time.Hour))
	kit.Register(poll.Handle(func(ctx context.Context, r *process.Run[int]) error { return r.Save(ctx, r.Cursor()+10) }))

	p := taskhubtest.StartProcess(kit, poll)
	kit.Advance(150 * time.Minute)
	status := p.Status()
	fmt.Println("up to", status.Cursor, "at", status.Succeeded.UTC().Format("15:04"))
	// Output: up to 30 at 02:00
}

func ExampleProcess_Signal() {
	t := new(spy) // In a test, this is its *testing.T.
	defer t.end()
	kit := taskhubtest.New(t)
	poll := process.New[int]("poll", process.Every(time.Hour))
	kit.Register(poll.Handle(func(ctx context.Context, r *process.Run[int]) error { return r.Save(ctx, r.Cursor()+10) }))

	p := taskhubtest.StartProcess(kit, poll)
	kit.Advance(10 * time.Minute)
	p.Signal() // It runs now, without waiting for the hour.
	kit.Settle()
	fmt.Println(p.Runs()[1].Began.Format("15:04"))
	// Output: 00:10
}

func ExampleProcess_Restart() {
	t := new(spy) // In a test, this is its *testing.T.
	defer t.end()
	kit := taskhubtest.New(t)
	poll := process.New[int]("poll", process.Every(time.Hour))
	kit.Register(poll.Handle(func(ctx context.Context, r *process.Run[int]) error { return r.Save(ctx, r.Cursor()+10) }))

	p := taskhubtest.StartProcess(kit, poll)
	kit.Settle()
	p.Restart() // The new worker goes on from the saved cursor, at the usual time.
	kit.Advance(time.Hour)
	fmt.Println("token", p.Status().Token, "cursor", p.Status().Cursor)
	// Output: token 2 cursor 20
}

func ExampleProcess_Runs() {
	t := new(spy) // In a test, this is its *testing.T.
	defer t.end()
	kit := taskhubtest.New(t)
	poll := process.New[int]("poll", process.Every(time.Hour))
	kit.Register(poll.Handle(func(context.Context, *process.Run[int]) error { return errors.New("the source is down") }))

	p := taskhubtest.StartProcess(kit, poll)
	kit.Advance(5 * time.Second)
	for _, run := range p.Runs() {
		fmt.Println(run.Began.Format(time.TimeOnly), "for", run.Ended.Sub(run.Began), run.Err)
	}
	// Output:
	// 00:00:00 for 0s the source is down
	// 00:00:01 for 0s the source is down
	// 00:00:03 for 0s the source is down
}
