// Package worker runs a batch against its destination and reports an outcome
// for each job. It never touches SQLite, so it can run on any machine.
package worker

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
)

// maxDetail bounds, in bytes, what is kept of a destination's answer.
const maxDetail = 2048

// Target is a destination, with the means to mask its secrets.
type Target struct {
	destinations.Target
	Redactor *config.Redactor
}

// Targets are the destinations that a worker can reach.
type Targets struct {
	ByName map[string]Target
	// Unseal opens Batch.Sealed. It may be nil.
	Unseal func(name string, sealed []byte) (Target, error)
}

// Worker runs batches. It is safe for concurrent use.
type Worker struct {
	targets atomic.Pointer[Targets]
}

// New returns a worker for some targets.
func New(targets Targets) *Worker {
	w := &Worker{}
	w.SetTargets(targets)
	return w
}

// SetTargets replaces the targets, for batches that start from now on.
func (w *Worker) SetTargets(targets Targets) { w.targets.Store(&targets) }

// Run reports exactly one result for each job, and returns after the last.
func (w *Worker) Run(ctx context.Context, batch *Batch, report Report) {
	target, err := w.target(batch)
	if err != nil {
		report(batch.Repeat(Result{Outcome: destinations.Outcome{Status: destinations.Failed, Detail: err.Error()}})...)
		return
	}
	switch batch.Kind {
	case config.Stream:
		sendAll(ctx, target, batch, report)
	case config.Index:
		report(attempt(ctx, target, batch, batch.Jobs(), func(ctx context.Context) []destinations.Outcome {
			return target.Index.Apply(ctx, batch.Changes)
		})...)
	case config.Trigger:
		report(attempt(ctx, target, batch, 1, func(ctx context.Context) []destinations.Outcome {
			return []destinations.Outcome{target.Trigger.Fire(ctx, *batch.Summary)}
		})...)
	}
}

func (w *Worker) target(batch *Batch) (Target, error) {
	targets := w.targets.Load()
	if batch.Sealed != nil && targets.Unseal != nil {
		return targets.Unseal(batch.Destination, batch.Sealed)
	}
	target := targets.ByName[batch.Destination]
	if (batch.Kind == config.Stream && target.Stream != nil) ||
		(batch.Kind == config.Index && target.Index != nil) ||
		(batch.Kind == config.Trigger && target.Trigger != nil) {
		return target, nil
	}
	return Target{}, fmt.Errorf("a worker's config has no %s named %q; give workers the gateway's config", batch.Kind, batch.Destination)
}

// sendAll reports each event as it ends, so that a slow one delays no other's record.
func sendAll(ctx context.Context, target Target, batch *Batch, report Report) {
	var taken atomic.Int64
	send := func() {
		for job := int(taken.Add(1)) - 1; job < len(batch.Events); job = int(taken.Add(1)) - 1 {
			results := attempt(ctx, target, batch, 1, func(ctx context.Context) []destinations.Outcome {
				return []destinations.Outcome{target.Stream.Send(ctx, batch.Events[job])}
			})
			results[0].Job = job
			report(results...)
		}
	}
	var senders sync.WaitGroup
	for range batch.Parallel - 1 {
		senders.Go(send)
	}
	send()
	senders.Wait()
}

type call func(context.Context) []destinations.Outcome

// attempt makes one call, which covers some jobs, within the batch's limits.
func attempt(ctx context.Context, target Target, batch *Batch, jobs int, do call) []Result {
	results := make([]Result, jobs)
	start := time.Now()
	outcomes := same(jobs, destinations.Outcome{Status: destinations.NotStarted})
	if ctx.Err() == nil && start.Before(batch.StartBy) {
		limited, cancel := context.WithTimeout(ctx, batch.Timeout)
		defer cancel()
		outcomes = guarded(limited, jobs, do)
	}
	for n, outcome := range outcomes {
		outcome.Detail = tidy(target.Redactor, outcome.Detail)
		interrupted := ctx.Err() != nil && (outcome.Status == destinations.Doubtful || outcome.Status == destinations.Failed)
		results[n] = Result{Job: n, Outcome: outcome, Lost: interrupted, Took: time.Since(start)}
	}
	return results
}

// guarded keeps one destination's bug from ending the process, and every other's work with it.
func guarded(ctx context.Context, jobs int, do call) (outcomes []destinations.Outcome) {
	defer func() {
		if cause := recover(); cause != nil {
			outcomes = same(jobs, destinations.Outcome{Status: destinations.Doubtful, Detail: fmt.Sprint("panic: ", cause)})
		}
	}()
	return do(ctx)[:jobs]
}

func same(count int, outcome destinations.Outcome) []destinations.Outcome {
	outcomes := make([]destinations.Outcome, count)
	for n := range outcomes {
		outcomes[n] = outcome
	}
	return outcomes
}

// tidy makes a destination's words safe to store, log and print on a terminal.
func tidy(redactor *config.Redactor, detail string) string {
	if detail == "" {
		return ""
	}
	if redactor != nil {
		detail = redactor.Redact(detail)
	}
	if len(detail) > maxDetail {
		// The start names the failure; the end of a command's output explains it.
		detail = detail[:maxDetail/4] + " … " + detail[len(detail)-3*maxDetail/4:]
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' {
			return ' '
		}
		return r
	}, strings.ToValidUTF8(detail, ""))
}
