package schedule_test

import (
	"context"
	"fmt"
	"time"

	"github.com/leasehub/leasehub/internal/testing/example"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/schedule"
)

func ExampleDeclare() {
	Report := taskhub.NewJob[string]("report")
	reports := make(chan string, 2)
	hub, stop := example.Hub(Report.Handle(func(_ context.Context, topic string) error {
		reports <- topic
		return nil
	}))
	defer stop()
	ctx := context.Background()

	example.Check(schedule.Declare(ctx, hub, "nightly", schedule.Cron("30 1 * * *", "Europe/London"), Report.Work("sales")))
	example.Check(schedule.RunNow(ctx, hub, "nightly"))
	fmt.Println("reported on", <-reports)
	// Output: reported on sales
}

func ExampleRule_Next() {
	weekdays := schedule.Cron("0 9 * * MON-FRI", "America/New_York")
	saturday := time.Date(2030, time.January, 5, 12, 0, 0, 0, time.UTC)
	fmt.Println(example.Must(weekdays.Next(saturday)).Format(time.RFC1123))
	// Output: Mon, 07 Jan 2030 14:00:00 UTC
}

func ExampleDeclareSet() {
	Report := taskhub.NewJob[string]("report")
	hub, stop := example.Hub()
	defer stop()
	ctx := context.Background()

	// At start-up. If a later release leaves one out, that schedule is deleted.
	example.Check(schedule.DeclareSet(ctx, hub, "reports", []schedule.Definition{
		schedule.Define("sales", schedule.Cron("30 1 * * *", "Europe/London"), Report.Work("sales")),
		schedule.Define("stock", schedule.Every(time.Hour), Report.Work("stock")),
	}))
	fmt.Println(len(example.Must(schedule.List(ctx, hub))), "schedules")
	// Output: 2 schedules
}

// A set can be built from data, such as a schedule for each shop in its own time zone.
func ExampleDefine() {
	Open := taskhub.NewJob[string]("open-shop")
	hub, stop := example.Hub()
	defer stop()
	ctx := context.Background()

	var openings []schedule.Definition
	for shop, zone := range map[string]string{"oslo": "Europe/Oslo", "lima": "America/Lima"} {
		openings = append(openings, schedule.Define("open-"+shop, schedule.Cron("0 9 * * *", zone), Open.Work(shop), schedule.SkipMissed()))
	}
	fmt.Println(schedule.DeclareSet(ctx, hub, "openings", openings))
	// Output: <nil>
}

// A health check can report the schedules that cannot tick.
func ExampleInfo() {
	hub, stop := example.Hub()
	defer stop()

	for _, s := range example.Must(schedule.List(context.Background(), hub)) {
		if s.Blocked != "" {
			fmt.Println(s.Name, "is blocked:", s.Blocked)
		}
	}
}
