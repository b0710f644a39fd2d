package automation_test

import (
	"context"
	"fmt"

	"github.com/leasehub/leasehub/internal/testing/example"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/automation"
	"github.com/leasehub/leasehub/taskhub/batch"
)

func Example() {
	discount := func(_ context.Context, total float64) (float64, error) { return total / 10, nil }
	hub, stop := example.Hub(automation.Handle(automation.Action("discount", discount)))
	defer stop()
	ctx := context.Background()

	template := example.Must(automation.Parse([]byte(`name: reward
steps:
  - {id: large, conditional: [{when: total >= 100, next: give}]}
  - {id: give, action: discount, with: "${ total }", save: off}
`)))
	version := example.Must(automation.Publish(ctx, hub, template))
	run := example.Must(automation.Start(ctx, hub, "reward", map[string]int{"total": 250}))
	variables := example.Must(run.Wait(ctx))
	fmt.Printf("version %d gave %s off\n", version.Number, variables["off"])
	// Output: version 1 gave 25 off
}

func ExampleParse() {
	_, err := automation.Parse([]byte(`name: reminder
steps:
  - {id: wait, signal: paid, timout: 3d, onTimeout: remind}
  - {id: remind, activity: send-email, next: wiat}
`))
	fmt.Println(err)
	// Output:
	// 3:30: this signal step has no key "timout": did you mean "timeout"?
	// 4:46: there is no step "wiat": did you mean "wait"?
}

func ExampleCall() {
	signUp := taskhub.NewWorkflow[string, string]("sign-up")
	greet := taskhub.NewJob[string]("greet")
	hub, stop := example.Hub(automation.Handle(),
		greet.Handle(func(_ context.Context, name string) error {
			fmt.Println("Welcome,", name)
			return nil
		}),
		signUp.Handle(func(f *taskhub.Flow, name string) (string, error) {
			_, err := automation.Call(f, "welcome", map[string]string{"name": name})
			return "signed up", err
		}))
	defer stop()
	ctx := context.Background()

	template := example.Must(automation.Parse([]byte(`{name: welcome, steps: [{id: hello, job: greet, with: "${ name }"}]}`)))
	example.Must(automation.Publish(ctx, hub, template))
	fmt.Println(example.Must(example.Must(signUp.Start(ctx, hub, "Ada")).Wait(ctx)))
	// Output:
	// Welcome, Ada
	// signed up
}

func ExampleWork() {
	hub, stop := example.Hub(automation.Handle())
	defer stop()
	ctx := context.Background()
	example.Must(automation.Publish(ctx, hub, example.Must(automation.Parse([]byte(`{name: nap, steps: [{id: a, sleep: 10ms}]}`)))))

	var b batch.Batch
	for _, name := range []string{"Ada", "Grace"} {
		b.Add(automation.Work("nap", map[string]string{"name": name}))
	}
	counts := example.Must(example.Must(b.Start(ctx, hub)).Wait(ctx))
	fmt.Println(counts.Completed, "completed")
	// Output: 2 completed
}

func ExampleGo() {
	review := taskhub.NewWorkflow[[]int, int]("review")
	tax := func(_ context.Context, net float64) (float64, error) { return net / 5, nil }
	hub, stop := example.Hub(automation.Handle(automation.Action("tax", tax)),
		review.Handle(func(f *taskhub.Flow, totals []int) (int, error) {
			var children []*taskhub.Future[automation.Variables]
			for _, total := range totals { // The children run side by side.
				children = append(children, automation.Go(f, "assess", map[string]int{"total": total}))
			}
			results, err := taskhub.All(f, children...)
			return len(results), err
		}))
	defer stop()
	ctx := context.Background()

	template := example.Must(automation.Parse([]byte(`{name: assess, steps: [{id: a, action: tax, with: "${ total }"}]}`)))
	example.Must(automation.Publish(ctx, hub, template))
	fmt.Println(example.Must(example.Must(review.Start(ctx, hub, []int{100, 250})).Wait(ctx)), "assessed")
	// Output: 2 assessed
}

// While an instance runs, a large variable may be left out of its progress.
func ExampleProgress() {
	hub, stop := example.Hub()
	defer stop()

	p := example.Must(automation.Inspect(context.Background(), hub, "order-17"))
	for name, value := range p.Variables {
		fmt.Println(name, "is", string(value))
	}
	fmt.Println("left out:", p.Omitted)
}
