package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leasehub/leasehub/azurite/azuritetest"
	"github.com/leasehub/leasehub/internal/testing/hubtest"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/worker"
)

const accountVariable = "CHANGE_SYNC_TEST_ACCOUNT"

func TestMain(m *testing.M) {
	if account := os.Getenv(accountVariable); account != "" {
		log.Fatal(serve(account))
	}
	azuritetest.Main(m)
}

func openHub(ctx context.Context, account string) (*taskhub.Hub, error) {
	return taskhub.Open(ctx, "killed", taskhub.ConnectionString(account), taskhub.Partitions(4))
}

// entry is a line of the record, which is the workers' shared standard output.
type entry struct {
	Change        // of the kind "poll", for a poll
	Key    string // the same on every attempt of one step
}

// serve is a worker process. It lives until it is killed, or its test is.
func serve(account string) error {
	slog.SetLogLoggerLevel(slog.LevelError)
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go func() {
		defer stop()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	hub, err := openHub(ctx, account)
	if err != nil {
		return err
	}
	if err := ensureChain(ctx, hub); err != nil {
		return err
	}
	record := func(ctx context.Context, c Change) error {
		return json.NewEncoder(os.Stdout).Encode(entry{c, taskhub.AttemptOf(ctx).Key})
	}
	return worker.Run(ctx, hub, worker.Config{LeaseDuration: time.Second},
		syncSet.Handle(handleSync),
		poll.Handle(func(ctx context.Context, set int) ([]Change, error) {
			return changesOf(set), record(ctx, Change{Set: set, Kind: "poll"})
		}),
		apply.Handle(func(ctx context.Context, c Change) error {
			if err := flaky(ctx, c); err != nil {
				return err
			}
			return record(ctx, c)
		}),
	)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startWorker(t *testing.T, account string, record *os.File) (kill func()) {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), accountVariable+"="+account), record, os.Stderr
	_, err := cmd.StdinPipe()
	check(t, err)
	check(t, cmd.Start())
	kill = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	t.Cleanup(kill)
	return kill
}

func readRecord(t *testing.T, path string) []entry {
	data, err := os.ReadFile(path)
	check(t, err)
	var entries []entry
	for line := range strings.Lines(string(data)) {
		if strings.HasSuffix(line, "\n") {
			var e entry
			check(t, json.Unmarshal([]byte(line), &e))
			entries = append(entries, e)
		}
	}
	return entries
}

func TestOneChainAppliesEveryChangeInOrderThroughTwentyKills(t *testing.T) {
	hubtest.Large(t)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	account, path := azuritetest.ConnectionString(t), filepath.Join(t.TempDir(), "record")
	record, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	check(t, err)
	defer record.Close()
	hub, err := openHub(ctx, account)
	check(t, err)
	defer hub.Close()

	// await waits for n more lines, and asks all the while whether the chain is pending.
	await := func(n int) {
		for lines := len(readRecord(t, path)); len(readRecord(t, path)) < lines+n; time.Sleep(50 * time.Millisecond) {
			pending, err := hub.Pending(ctx, chain)
			if lines == 0 && (err == nil || errors.Is(err, taskhub.ErrNotFound)) {
				continue // The workers are racing to start it.
			}
			if check(t, err); !pending {
				t.Fatal("the chain was not pending")
			}
		}
	}
	kills := []func(){startWorker(t, account, record), startWorker(t, account, record), startWorker(t, account, record)}
	await(1)
	for range 20 {
		await(1 + rand.N(3))
		victim := rand.N(len(kills))
		kills[victim]()
		kills[victim] = startWorker(t, account, record)
	}
	await(8)
	checkRecord(t, readRecord(t, path))
}

// checkRecord allows a step to run again, as it may after a kill, but nothing else.
func checkRecord(t *testing.T, entries []entry) {
	set, keys := 0, map[Change]string{}
	applied := func(c Change) bool { return keys[c] != "" }
	for i, e := range entries {
		if e.Kind == "poll" && e.Set == set+1 {
			if set > 0 && slices.ContainsFunc(changesOf(set), func(c Change) bool { return !applied(c) }) {
				t.Fatalf("line %d: set %d began before all of the last was applied: %v", i, e.Set, entries)
			}
			set++
		}
		switch {
		case e.Set != set:
			t.Fatalf("line %d: %v overlaps set %d: %v", i, e, set, entries)
		case applied(e.Change) && keys[e.Change] != e.Key:
			t.Fatalf("line %d: a second chain did %v: %v", i, e, entries)
		case e.Kind == "deleted" && !applied(Change{e.Set, e.Item, "added"}), e.Kind == "added" && applied(Change{e.Set, e.Item, "deleted"}):
			t.Fatalf("line %d: %v is out of order: %v", i, e, entries)
		}
		keys[e.Change] = e.Key
	}
	if set < 2 {
		t.Fatalf("the chain made no headway: %v", entries)
	}
	t.Logf("%d sets in %d lines", set, len(entries))
}
