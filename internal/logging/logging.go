// Package logging builds the process's logger, which no flood can make fill a disk.
package logging

import (
	"context"
	"io"
	"log/slog"
	"sync"

	"golang.org/x/time/rate"

	"github.com/cmsgate/cmsgate/config"
)

// Each statement that logs may write burst lines at once, then perSecond a second.
const (
	burst     = 100
	perSecond = 2
)

// New returns a logger, and the level that a reload can change.
func New(out io.Writer, settings config.Log) (*slog.Logger, *slog.LevelVar) {
	level := &slog.LevelVar{}
	SetLevel(level, settings)
	options := &slog.HandlerOptions{Level: level}
	var handler slog.Handler = slog.NewTextHandler(out, options)
	if settings.Format == "json" {
		handler = slog.NewJSONHandler(out, options)
	}
	return slog.New(throttled{Handler: handler, budgets: &budgets{byOrigin: map[origin]*budget{}}}), level
}

// SetLevel applies the configured level.
func SetLevel(level *slog.LevelVar, settings config.Log) {
	_ = level.UnmarshalText([]byte(settings.Level)) // The config allows only known levels.
}

// throttled drops the lines past a budget, and counts them on the next that it writes.
type throttled struct {
	slog.Handler
	budgets *budgets
}

type origin struct {
	statement uintptr
	level     slog.Level
}

type budgets struct {
	mu       sync.Mutex
	byOrigin map[origin]*budget
}

type budget struct {
	limiter *rate.Limiter
	dropped int
}

func (b *budgets) spend(record *slog.Record) (allowed bool, dropped int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	key := origin{record.PC, record.Level}
	own := b.byOrigin[key]
	if own == nil {
		own = &budget{limiter: rate.NewLimiter(perSecond, burst)}
		b.byOrigin[key] = own
	}
	if !own.limiter.AllowN(record.Time, 1) {
		own.dropped++
		return false, 0
	}
	dropped, own.dropped = own.dropped, 0
	return true, dropped
}

func (t throttled) Handle(ctx context.Context, record slog.Record) error {
	allowed, dropped := t.budgets.spend(&record)
	if !allowed {
		return nil
	}
	if dropped > 0 {
		record.AddAttrs(slog.Int("similar_lines_dropped", dropped))
	}
	return t.Handler.Handle(ctx, record)
}

func (t throttled) WithAttrs(attrs []slog.Attr) slog.Handler {
	return throttled{t.Handler.WithAttrs(attrs), t.budgets}
}

func (t throttled) WithGroup(name string) slog.Handler {
	return throttled{t.Handler.WithGroup(name), t.budgets}
}
