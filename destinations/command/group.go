package command

import (
	"os/exec"
	"syscall"
)

// watchdogScript kills its process group once its input closes, which the
// kernel sees to however the gateway dies. Pdeathsig would reach only the
// command itself and leave its children running.
const watchdogScript = `trap '' HUP INT TERM; read -r _; kill -s KILL 0`

// group is a process group that cannot outlive this process. Its leader is the
// watchdog, which also keeps the group's id from being reused until close.
type group struct {
	watchdog *exec.Cmd
}

func newGroup() (group, error) {
	watchdog := exec.Command("/bin/sh", "-c", watchdogScript)
	watchdog.Env = []string{}
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// The Cmd holds the pipe open until Wait.
	if _, err := watchdog.StdinPipe(); err != nil {
		return group{}, err
	}
	return group{watchdog}, watchdog.Start()
}

func (g group) membership() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pgid: g.watchdog.Process.Pid}
}

func (g group) kill() error {
	return syscall.Kill(-g.watchdog.Process.Pid, syscall.SIGKILL)
}

// close ends whatever the command left running.
func (g group) close() {
	_ = g.kill()          // It fails only if nothing is left.
	_ = g.watchdog.Wait() // It reports the kill.
}
