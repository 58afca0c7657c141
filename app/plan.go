// Package app assembles a gateway or a worker from a config, and runs it.
package app

import (
	"errors"
	"fmt"
	"strings"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/queue/asynqrunner"
	"github.com/cmsgate/cmsgate/subscriptions"
	"github.com/cmsgate/cmsgate/worker"
)

// Registry lists the types of source and destination that a config may name.
type Registry struct {
	Sources      []adapters.Type
	Destinations []destinations.Type
}

// Plan is a config with all its parts built and checked, and nothing started.
type Plan struct {
	Config       *config.Config
	Sources      []PlannedSource
	Destinations []PlannedDestination
	// Redis is nil when workers run inside the gateway.
	Redis *asynqrunner.Options
	// Subscriptions is nil when they are off.
	Subscriptions *subscriptions.Settings
}

// PlannedSource is a source and its adapter.
type PlannedSource struct {
	config.Source
	Adapter adapters.Source
}

// PlannedDestination is a destination, its target and its compiled match.
type PlannedDestination struct {
	config.Destination
	Target destinations.Target
	Filter *ingest.Filter
}

// pacingKeys change when a destination is called, but not where or with what.
var pacingKeys = []string{"timeout", "concurrency", "retry", "rate_limit", "settle", "quiet", "max_wait", "min_interval", "max_per_day"}

// Fingerprint changes when the destination's address, credentials or content do.
func (d PlannedDestination) Fingerprint() string { return d.Section.Fingerprint(pacingKeys...) }

// ForQueue returns what the queue knows the destination by.
func (d PlannedDestination) ForQueue() queue.Destination {
	return queue.Destination{Name: d.Name, Policy: d.Policy, Fingerprint: d.Fingerprint()}
}

// Load reads a config file and plans it.
func (r Registry) Load(path string) (*Plan, error) {
	catalog := config.Catalog{Sources: map[string]config.Source{}, Destinations: map[string]config.Policy{}}
	sourceTypes, destinationTypes := map[string]adapters.Type{}, map[string]destinations.Type{}
	for _, t := range r.Sources {
		catalog.Sources[t.Name], sourceTypes[t.Name] = t.Defaults, t
	}
	for _, t := range r.Destinations {
		catalog.Destinations[t.Name], destinationTypes[t.Name] = t.Defaults, t
	}
	cfg, err := config.Load(path, catalog)
	if err != nil {
		return nil, err
	}

	plan := &Plan{Config: cfg}
	var problems []error
	for _, source := range cfg.Sources {
		adapter, err := sourceTypes[source.Type].New(source)
		plan.Sources, problems = append(plan.Sources, PlannedSource{source, adapter}), append(problems, err)
	}
	for _, destination := range cfg.Destinations {
		planned, err := planDestination(destinationTypes[destination.Type], destination)
		plan.Destinations, problems = append(plan.Destinations, planned), append(problems, err)
	}
	if err := errors.Join(append(problems, plan.checkIndexable(), plan.planRedis(), plan.planSubscriptions())...); err != nil {
		return nil, err
	}
	return plan, nil
}

func planDestination(t destinations.Type, destination config.Destination) (planned PlannedDestination, err error) {
	planned.Destination = destination
	if planned.Target, err = t.New(destination); err != nil {
		return planned, err
	}
	planned.Filter, err = ingest.NewFilter(destination.Match)
	if err == nil && destination.Kind != config.Index {
		err = planned.Filter.WithoutContent()
	}
	if wrong, ok := errors.AsType[*ingest.FilterError](err); ok {
		err = destination.Section.Errorf("match."+wrong.Key, "%w", wrong.Err)
	}
	return planned, err
}

func (p *Plan) planRedis() error {
	if p.Config.Queue.Redis == "" {
		return nil
	}
	options, err := asynqrunner.ParseOptions(p.Config.Queue)
	if err != nil {
		return p.Config.Root.Errorf("queue.redis", "%w", err)
	}
	p.Redis = &options
	return nil
}

func (p *Plan) planSubscriptions() (err error) {
	if p.Config.Subscriptions != nil {
		p.Subscriptions, err = subscriptions.NewSettings(p.Config.Subscriptions)
	}
	return err
}

// Source returns the planned source with a name.
func (p *Plan) Source(name string) (PlannedSource, error) {
	return named("source", name, p.Sources, func(s PlannedSource) string { return s.Name })
}

// Destination returns the planned destination with a name.
func (p *Plan) Destination(name string) (PlannedDestination, error) {
	return named("destination", name, p.Destinations, func(d PlannedDestination) string { return d.Name })
}

func named[T any](what, name string, all []T, nameOf func(T) string) (none T, err error) {
	names := make([]string, len(all))
	for n, candidate := range all {
		if names[n] = nameOf(candidate); strings.EqualFold(names[n], name) {
			return candidate, nil
		}
	}
	return none, fmt.Errorf("no %s is named %q; %s", what, name, config.Suggest(name, names))
}

// Targets returns what a worker needs to reach the plan's destinations.
func (p *Plan) Targets() worker.Targets {
	targets := worker.Targets{ByName: map[string]worker.Target{}}
	for _, d := range p.Destinations {
		targets.ByName[d.Name] = worker.Target{Target: d.Target, Redactor: &d.Section.Redactor}
	}
	if p.Subscriptions != nil {
		targets.Unseal = p.Subscriptions.Unseal
	}
	return targets
}
