// Package command runs a program for each burst of events, with no shell and
// with the summary on its standard input.
package command

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/internal/trigger"
)

const (
	lockPoll = 50 * time.Millisecond
	// outputGrace bounds the wait for a pipe that a background child keeps open.
	outputGrace = 500 * time.Millisecond
)

type command struct {
	args, env           []string
	dir, path, lockPath string
	redactor            *config.Redactor
}

func (c *command) Fire(ctx context.Context, summary destinations.Summary) destinations.Outcome {
	// The queue makes one call at a time, but a test call or a stalled worker is outside it.
	lock := flock.New(c.lockPath, flock.SetFlag(os.O_CREATE|os.O_RDONLY|syscall.O_NOFOLLOW))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return destinations.Outcome{Status: destinations.Failed, Detail: "waiting for the previous run to end: " + err.Error()}
	}
	defer lock.Close()

	var output tail
	outcome := destinations.Outcome{Status: destinations.Done, Detail: "requested (exit status 0)"}
	ran, err := c.run(ctx, trigger.Encode(summary), &output)
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		outcome = destinations.Outcome{Status: destinations.Doubtful, Detail: "killed at the timeout"}
	case ctx.Err() != nil:
		outcome = destinations.Outcome{Status: destinations.Doubtful, Detail: "killed at shutdown"}
	case ran:
		// A broken build stays broken until something changes, so it gets only a few tries.
		outcome = destinations.Outcome{Status: destinations.Refused, Detail: err.Error()}
	default:
		outcome = destinations.Outcome{Status: destinations.Failed, Detail: err.Error()}
	}
	outcome.Ran = ran
	if text := output.text(c.redactor); text != "" {
		outcome.Detail += ": " + text
	}
	return outcome
}

func (c *command) run(ctx context.Context, input []byte, output io.Writer) (ran bool, err error) {
	program, err := c.program()
	if err != nil {
		return false, err
	}
	group, err := newGroup()
	if err != nil {
		return false, fmt.Errorf("starting a process group: %w", err)
	}
	defer group.close()
	cmd := exec.CommandContext(ctx, program, c.args[1:]...)
	cmd.Dir, cmd.Env = c.dir, c.env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), output, output
	cmd.SysProcAttr = group.membership()
	cmd.Cancel, cmd.WaitDelay = group.kill, outputGrace
	err = cmd.Run()
	return cmd.Process != nil, err
}

// program searches the command's own PATH, where exec would search the gateway's.
func (c *command) program() (string, error) {
	// With a process group, exec reports a missing directory as a missing program.
	if _, err := os.Stat(c.dir); err != nil {
		return "", fmt.Errorf("dir: %w", err)
	}
	name := c.args[0]
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, dir := range filepath.SplitList(c.path) {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(c.dir, dir)
		}
		if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return found, nil
		}
	}
	return "", fmt.Errorf("%s is not on PATH; give its path, or set PATH under env", name)
}
