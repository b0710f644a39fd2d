package main

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/leasehub/leasehub/internal/store"
	"github.com/leasehub/leasehub/internal/testing/hubtest"
	"github.com/leasehub/leasehub/taskhub"
)

func TestACodecProgram(t *testing.T) {
	t.Parallel()
	keyring := filepath.Join(t.TempDir(), "keyring.exe")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s", "-o", keyring, "./testdata/keyring").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	keys := func(keys string) string { return "--codec=" + keyring + " " + keys }

	t.Run("lets the command read and write values", func(t *testing.T) {
		s := newShop(t, taskhub.WithCodec(hubtest.Keyring("1")))
		large := hubtest.Noise(1, 300_000)
		s.ok("start approval --id a", `"`+large+`"`, keys("1"))
		s.ok(`signal a approved "Al"`, keys("1"))
		hubtest.Want(s.World, approval.Attach(s.Hub, "a"), large+" by Al")
		wantWords(t, s.ok("show a --json", keys("1")), large+" by Al")
		wantWords(t, s.refused(`start email "bounced" --wait`, keys("1")), "failed: bounced")
		wantWords(t, s.ok("show a --json", keys("2")), "--codec", "there is no key 1")
	})

	t.Run("is told whose value it has", func(t *testing.T) {
		p := &codecProgram{args: []string{keyring, "name"}}
		defer p.stop()
		for _, id := range []string{"a\nb", "c"} {
			ctx := store.WithSubject(t.Context(), func() (store.Subject, error) { return store.Subject{ID: id, Tags: []string{"acme"}}, nil })
			if got, err := p.Encode(ctx, []byte("of ")); string(got) != "of "+id+"[acme]" || err != nil {
				t.Errorf("it gave %q, %v", got, err)
			}
		}
	})

	t.Run("adds no codec to a hub", func(t *testing.T) {
		s := newShop(t)
		s.ok(`start approval "tea" --id a`, keys("1"))
		s.ok(`signal a approved "Al"`)
		hubtest.Want(s.World, approval.Attach(s.Hub, "a"), "tea by Al")
	})

	t.Run("shows when a key or the codec can go", func(t *testing.T) {
		s := newShop(t, taskhub.WithCodec(hubtest.Keyring("1")))
		s.ok("automation publish "+writeFile(t, "nap.yaml", "{name: nap, steps: [{id: a, sleep: 1s}]}"), keys("1"))
		wantWords(t, s.ok("codec check", keys("1")), "Every stored value can be read")
		status, stdout, stderr := execute(t, s.args("codec check", keys("2"))...)
		if wantWords(t, stdout+stderr, "template", "nap", "codec republish", "keep the old key", "there is no key 1"); status != 1 {
			t.Errorf("got status %d", status)
		}
		wantWords(t, s.ok("codec republish", keys("21")), "republished 1 template")
		wantWords(t, s.ok("codec check --json", keys("2")), "[]")

		wantWords(t, s.refused("codec remove"), "pass --yes")
		wantWords(t, s.refused("codec remove --yes"), `worker "alpha"`, "WithOptionalCodec")
		check(t, s.worker.Stop())
		s.ok("codec remove --yes")
		wantWords(t, s.refused("codec check"), "pass --codec")
		s.ok("codec republish", keys("2"))
		s.ok("codec check")
	})

	t.Run("that misbehaves is named, and nothing is stored", func(t *testing.T) {
		s := newShop(t, taskhub.WithCodec(hubtest.Keyring("1")))
		for flag, want := range map[string]string{
			keys("quit"): "ended without an answer", keys("chat"): "something other than an answer", "--codec=" + keyring + "-absent": "keyring.exe-absent",
		} {
			text := s.refused(`start approval "tea" --id a`, flag)
			if wantWords(t, text, "--codec", want); strings.Contains(text, "hunter2") {
				t.Errorf("its output is quoted: %s", text)
			}
		}
		_, err := s.Hub.Status(t.Context(), "a")
		s.WantError(err, taskhub.ErrNotFound)
	})

	t.Run("that hangs is ended with the call", func(t *testing.T) {
		p := &codecProgram{args: []string{keyring, "mute"}}
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if _, err := p.Encode(ctx, []byte("tea")); !errors.Is(err, context.DeadlineExceeded) || p.cmd != nil {
			t.Errorf("got %v, and the program is %v", err, p.cmd)
		}
	})
}
