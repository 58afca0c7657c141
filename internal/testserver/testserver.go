// Package testserver runs real servers on loopback for tests and benchmarks.
package testserver

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Root returns the folder that holds go.mod.
func Root(tb testing.TB) string {
	tb.Helper()
	dir, err := os.Getwd()
	require.NoError(tb, err)
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		require.NotEqual(tb, dir, filepath.Dir(dir), "no go.mod above the working directory")
		dir = filepath.Dir(dir)
	}
}

// Program finds a program on PATH, or where `make tools` installs it. Without
// it the test is skipped, or fails under CI=true.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	if installed, _ := filepath.Glob(filepath.Join(Root(tb), ".tools", "*", "bin", name)); len(installed) > 0 {
		return installed[0]
	}
	if os.Getenv("CI") == "true" {
		tb.Fatalf("%s is not installed, and no suite may be skipped under CI=true", name)
	}
	tb.Skipf("NOT RUN: %s is not installed", name)
	return ""
}

// FreeAddress returns a loopback address that nothing listens on.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	defer listener.Close()
	return listener.Addr().String()
}

// Process is a child that ends with its test.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
	once    sync.Once
}

// Start runs cmd. Its output is kept, and shown if the test fails.
func Start(tb testing.TB, cmd *exec.Cmd) *Process {
	tb.Helper()
	log, err := os.CreateTemp(tb.TempDir(), "output")
	require.NoError(tb, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(tb, cmd.Start())
	process := &Process{cmd: cmd, logPath: log.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // ExitCode reports it.
		close(process.exited)
	}()
	tb.Cleanup(func() {
		process.Kill()
		if output := process.Output(); tb.Failed() {
			tb.Logf("output of %s:\n%s", cmd.Args, output[max(0, len(output)-4000):])
		}
	})
	return process
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output returns what the process has printed so far.
func (p *Process) Output() string {
	output, _ := os.ReadFile(p.logPath)
	return string(output)
}

// Signal sends a signal; a process that has ended ignores it.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill is kill -9, and waits for the end.
func (p *Process) Kill() {
	p.once.Do(func() { p.Signal(syscall.SIGKILL) })
	<-p.exited
}

// ExitCode waits for the process to end.
func (p *Process) ExitCode() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Await polls until ready is true, and fails the test if the process ends first.
func (p *Process) Await(tb testing.TB, what string, ready func() bool) {
	tb.Helper()
	deadline := time.After(3 * time.Minute)
	for !ready() {
		select {
		case <-p.exited:
			require.True(tb, ready(), "%s ended before %s", p.cmd.Path, what)
		case <-deadline:
			tb.Fatalf("gave up waiting for %s", what)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// AwaitListening waits until address accepts connections.
func (p *Process) AwaitListening(tb testing.TB, address string) {
	tb.Helper()
	p.Await(tb, "listening on "+address, func() bool {
		connection, err := new(net.Dialer).DialContext(tb.Context(), "tcp", address)
		return err == nil && connection.Close() == nil
	})
}
