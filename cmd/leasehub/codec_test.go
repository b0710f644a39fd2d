package main

import (
	"context"
	"fmt"
	"testing"

	"github.com/leasehub/leasehub/internal/hubtest"
	"github.com/leasehub/leasehub/logging"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/taskhubtest"
	"github.com/leasehub/leasehub/worker"
)

func TestOnAHubWithACodecTheCommandSaysWhatItCannotReadOrHide(t *testing.T) {
	s := newShop(t, taskhub.WithCodec(hubtest.Mirror{}))
	run := func(line string) string {
		status, stdout, stderr := execute(t, s.args(line)...)
		return fmt.Sprint("status ", status, "\n", stdout, stderr)
	}
	const plain = "is stored without it"
	waited := make(chan string, 1)
	go func() { waited <- run(`start approval "tea" --id won --wait --json`) }()
	s.UntilWaiting("won")
	wantWords(t, run(`signal won approved "Al"`), "status 0", plain)
	wantWords(t, <-waited, "status 0", `"state": "completed"`, plain, "its output cannot be read")
	wantWords(t, run(`start email "bounced" --wait --id lost`), "status 1", `instance "lost" failed`, "through a codec")
	wantWords(t, s.ok("list --state failed --why"), "the cause cannot be read", "through a codec")
	if rows := decode[[]listed](t, s.ok("list --state failed --why --json")); len(rows) != 1 || len(rows[0].Why) != 1 || rows[0].Why[0].Cure == "" {
		t.Errorf("got %+v", rows)
	}

	hubtest.Start(s.World, approval, "tea", taskhub.ID("a"))
	s.UntilWaiting("a")
	saved := writeFile(t, "a.json", s.ok("show a --history --json"))
	s.WantError(taskhubtest.New(t).ReplayFile(saved), nil, "lacks values", "through a codec")
	wantWords(t, run("terminate a --reason secret"), "status 0", plain)
	wantWords(t, run("automation publish "+writeFile(t, "nap.yaml", "{name: nap, steps: [{id: a, sleep: 1s}]}")), "status 0", plain)
}

func TestAWorkerThatLacksTheCodecIsNamed(t *testing.T) {
	s := newShop(t, taskhub.WithCodec(hubtest.Mirror{}))
	s.Options = append(s.Options, taskhub.WithCodec(nil))
	s.Worker("careless", worker.Config{ActivitiesOnly: true}, email.Handle(func(context.Context, string) error { return nil }))
	s.Until("it warns", func() bool { return s.Logs.Count(logging.CodecMissing, "worker=careless", "peer=alpha") == 1 })
	status, stdout, _ := execute(t, s.args("doctor")...)
	wantWords(t, fmt.Sprint("status ", status, "\n", stdout), "status 1", `"careless" has none`, "WithCodec")
}
