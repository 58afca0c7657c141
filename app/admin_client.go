package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/gateway/admin"
	"github.com/cmsgate/cmsgate/store"
)

// lockPatience is how long a command waits for a gateway that is starting, or for another command.
const lockPatience = 10 * time.Second

// Connection is a command's way to the admin API.
type Connection struct {
	admin.Client
	// Stopped is the gateway, opened by this process because none was running. It is nil otherwise.
	Stopped *App
}

// Connect calls use with the API of the gateway that holds the plan's data
// directory. If none does, it opens the directory and answers for itself, so
// that a command has one way to do its work.
func Connect(ctx context.Context, plan *Plan, log *slog.Logger, use func(Connection) error) error {
	for giveUp := time.Now().Add(lockPatience); ; time.Sleep(20 * time.Millisecond) {
		a, err := openStopped(ctx, plan, log)
		if err == nil {
			return errors.Join(a.answerCommand(ctx, use), a.Close())
		}
		if !errors.Is(err, store.ErrLocked) {
			return err
		}
		client, err := clientFor(plan.Config)
		switch {
		case err == nil:
			return use(Connection{Client: client})
		case !errors.Is(err, fs.ErrNotExist):
			return err
		case ctx.Err() != nil || time.Now().After(giveUp):
			return fmt.Errorf("%s is held by another command, or by a gateway that is not listening yet; try again", plan.Config.DataDir)
		}
	}
}

// FindRunning returns the API of the gateway that runs with a config file, most of which may be wrong by now.
func FindRunning(path string) (client admin.Client, running bool) {
	cfg, err := config.Locate(path)
	if err != nil {
		return client, false
	}
	if client, err = clientFor(cfg); err != nil {
		return client, false
	}
	// A gateway that was killed left its address, and the token must not go to whoever has that port now.
	lock, err := store.Lock(cfg.DataDir)
	if err == nil {
		defer lock.Close()
	}
	return client, errors.Is(err, store.ErrLocked)
}

func clientFor(cfg *config.Config) (admin.Client, error) {
	address, err := os.ReadFile(filepath.Join(cfg.DataDir, adminAddressFile))
	if err != nil {
		return admin.Client{}, err
	}
	token, err := readAdminToken(cfg)
	return admin.Client{Address: strings.TrimSpace(string(address)), Token: token}, err
}

// ForeignOwner returns who owns a directory, if that is another user and this process
// is root, which would leave files there that the gateway's own user could not open.
func ForeignOwner(dir string) (uid uint32, foreign bool) {
	info, err := os.Stat(dir)
	if err != nil || os.Geteuid() != 0 {
		return 0, false
	}
	uid = info.Sys().(*syscall.Stat_t).Uid
	return uid, uid != 0
}

func openStopped(ctx context.Context, plan *Plan, log *slog.Logger) (*App, error) {
	dir := plan.Config.DataDir
	owner, foreign := ForeignOwner(dir)
	if !foreign {
		return Open(ctx, plan, log)
	}
	// A gateway that is running can still be reached, so the lock's error comes first.
	if _, err := os.Stat(filepath.Join(dir, store.FileName)); err == nil {
		lock, err := store.Lock(dir)
		if err != nil {
			return nil, err
		}
		defer lock.Close()
	}
	return nil, fmt.Errorf("the gateway is not running, and %s belongs to user %d; start it, or run this command with sudo -u '#%[2]d'", dir, owner)
}

func (a *App) answerCommand(ctx context.Context, use func(Connection) error) error {
	token, err := a.ensureAdminToken()
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	var group errgroup.Group
	group.Go(func() error { return a.answerAdmin(ctx, listener) })
	err = use(Connection{Client: admin.Client{Address: listener.Addr().String(), Token: token}, Stopped: a})
	stop()
	return errors.Join(err, group.Wait())
}

// StartDelivering makes a stopped gateway read content and work off its queue,
// for a command that waits for that. It receives nothing.
func (a *App) StartDelivering(ctx context.Context) (stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	var group errgroup.Group
	group.Go(func() error { return a.dispatch(ctx) })
	group.Go(func() error { a.Reconciler.Run(ctx); return nil })
	return func() error {
		cancel()
		return group.Wait()
	}
}
