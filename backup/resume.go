package backup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

// ErrNoSync is Reconcile's answer for a source whose CMS cannot be asked what changed.
var ErrNoSync = errors.New("the source cannot be reconciled")

// Resumer ends the pauses of a restore where that is safe. A backup's backlog
// can hold the publish of an item that was removed afterwards, and only a
// reconciliation puts that removal behind it again.
type Resumer struct {
	DB     *store.DB
	Queue  *queue.Queue
	Ingest *ingest.Ingest
	// Reconcile returns once the items of a source match its CMS.
	Reconcile func(ctx context.Context, source string) error
	Log       *slog.Logger

	reconciled, explained []string
}

// Waiting returns the names of the open lines that a restore still has paused.
func Waiting(q store.Querier, lines *queue.Queue) ([]string, error) {
	names, err := store.All(q, store.Value[string], `SELECT name FROM restored JOIN destinations ON id = destination ORDER BY name`)
	return slices.DeleteFunc(names, func(name string) bool { _, open := lines.Line(name); return !open }), err
}

// Try reconciles the sources that have not been yet, and resumes what it then can.
func (r *Resumer) Try(ctx context.Context, sources []string) error {
	waiting, err := Waiting(r.DB.Reader(ctx), r.Queue)
	if len(waiting) == 0 {
		return err
	}
	var impossible []string
	for _, source := range sources {
		if slices.Contains(r.reconciled, source) {
			continue
		}
		switch failure := r.Reconcile(ctx, source); {
		case failure == nil:
			r.reconciled = append(r.reconciled, source)
		case errors.Is(failure, ErrNoSync):
			impossible = append(impossible, source)
		default:
			err = errors.Join(err, fmt.Errorf("reconciling %s: %w", source, failure))
		}
	}
	for _, name := range waiting {
		err = errors.Join(err, r.consider(ctx, name, sources, impossible))
	}
	return err
}

func (r *Resumer) consider(ctx context.Context, name string, sources, impossible []string) error {
	line, open := r.Queue.Line(name)
	if !open {
		return nil
	}
	route, routed := r.Ingest.RouteOf(line)
	if !routed {
		return nil
	}
	unrelated := func(source string) bool { return !route.Filter.HasSource(source) }
	if blocking := slices.DeleteFunc(slices.Clone(impossible), unrelated); len(blocking) > 0 && !slices.Contains(r.explained, name) {
		r.explained = append(r.explained, name)
		r.Log.Warn("stays paused after the restore: a source cannot be reconciled, so what was removed since the backup could come back; "+
			"send those removals again from the CMS, then run `cmsgate resume "+name+"`", "destination", name, "sources", strings.Join(blocking, ", "))
	}
	if slices.ContainsFunc(sources, func(source string) bool { return !unrelated(source) && !slices.Contains(r.reconciled, source) }) {
		return nil
	}
	return r.DB.Write(ctx, func(tx *store.Tx) error {
		// The operator may have resumed it meanwhile, and paused it for a reason of their own.
		if ours, err := tx.Change(`DELETE FROM restored WHERE destination = ?`, line.ID); ours == 0 {
			return err
		}
		tx.AfterCommit(func() { r.Log.Info("resumed after the restore", "destination", name) })
		return r.Queue.SetState(tx, line, queue.Active)
	})
}
