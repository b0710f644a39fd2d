package main

import (
	"bufio"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/leasehub/leasehub/internal/client"
	"github.com/leasehub/leasehub/internal/store"
	"github.com/leasehub/leasehub/taskhub"
)

const codecVariable = "LEASEHUB_CODEC"

// codecPatience allows for a program that must first be compiled, or sign in to a vault.
const codecPatience = time.Minute

func addCodecFlag(cmd *cobra.Command) {
	cmd.Flags().String("codec", "", "a `program` that serves the hub's codec, with its arguments (default $"+codecVariable+")")
}

// codecOf returns the option that gives a hub the user's codec, and a function that
// ends its program. The codec is optional, so that no command adds one to a hub.
func codecOf(cmd *cobra.Command) (_ taskhub.OpenOption, stop func()) {
	line := os.Getenv(codecVariable)
	if flag := cmd.Flag("codec"); flag.Changed {
		line = flag.Value.String()
	}
	args := strings.Fields(line)
	if len(args) == 0 {
		return taskhub.WithOptionalCodec(client.MissingCodec{Cure: "pass --codec with a program that serves it"}), func() {}
	}
	if _, err := exec.LookPath(line); err == nil { // Its path may have spaces.
		args = []string{line}
	}
	p := &codecProgram{args: args}
	return taskhub.WithOptionalCodec(p), p.stop
}

// codecProgram is a codec that another program serves: see [taskhub.ServeCodec]. That is
// started for the first value, and again after it has failed.
type codecProgram struct {
	args []string

	mu       sync.Mutex // guards the rest, and is held from a request to its answer
	cmd      *exec.Cmd  // nil unless it runs
	requests io.WriteCloser
	answers  *bufio.Reader
}

func (p *codecProgram) Encode(ctx context.Context, data []byte) ([]byte, error) {
	return p.call(ctx, "encode", data)
}

func (p *codecProgram) Decode(ctx context.Context, data []byte) ([]byte, error) {
	return p.call(ctx, "decode", data)
}

func (p *codecProgram) call(ctx context.Context, verb string, data []byte) ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	answer, err := p.exchange(ctx, verb+" "+base64.StdEncoding.EncodeToString(data)+"\n")
	if err == nil && strings.TrimSpace(answer) == "instance" {
		subject, _ := store.SubjectOf(ctx) // After a failure, the answer is not used.
		line, _ := json.Marshal(subject)   // Strings always encode.
		answer, err = p.exchange(ctx, string(line)+"\n")
	}
	if err == nil {
		status, text, _ := strings.Cut(strings.TrimSpace(answer), " ")
		if status == "error" {
			return nil, fmt.Errorf("--codec %s: %s", p.args[0], text)
		}
		if data, err = base64.StdEncoding.DecodeString(text); status == "ok" && err == nil {
			return data, nil
		}
		// What it printed is not quoted, since that may be a key or a value.
		err = errors.New("it printed something other than an answer: have it call taskhub.ServeCodec, and log to standard error")
	}
	p.end() // Its next answer might be to this request.
	return nil, fmt.Errorf("--codec %s: %w", p.args[0], err)
}

func (p *codecProgram) exchange(ctx context.Context, request string) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if p.cmd == nil {
		if err := p.start(ctx); err != nil {
			return "", err
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, codecPatience, errors.New("it gave no answer in a minute: have it call taskhub.ServeCodec"))
	defer cancel()
	var answer string
	done := make(chan error, 1)
	go func() {
		_, err := io.WriteString(p.requests, request)
		if err == nil {
			answer, err = p.answers.ReadString('\n')
		}
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return "", errors.New("it ended without an answer: have it call taskhub.ServeCodec")
		}
		return answer, nil
	case <-ctx.Done():
		p.end()
		<-done // It only says that the pipe was closed.
		return "", context.Cause(ctx)
	}
}

func (p *codecProgram) start(ctx context.Context) error {
	cmd := exec.CommandContext(context.WithoutCancel(ctx), p.args[0], p.args[1:]...)
	cmd.Stderr = os.Stderr
	requests, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd, p.requests, p.answers = cmd, requests, bufio.NewReader(answers)
	return nil
}

// end closes the program's input, and kills it if that does not end it.
func (p *codecProgram) end() {
	cmd := p.cmd
	if cmd == nil {
		return
	}
	p.cmd = nil
	p.requests.Close()
	defer time.AfterFunc(time.Second, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait() // Any failure has been reported, by the call that met it.
}

func (p *codecProgram) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.end()
}
