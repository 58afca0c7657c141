package app

import (
	"slices"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/reconcile"
)

// prepareReconcile builds what reads the plan's sources and fills its indexes.
func (a *App) prepareReconcile(plan *Plan) *reconcile.Setup {
	sources := make([]reconcile.Source, len(plan.Sources))
	for n, source := range plan.Sources {
		sources[n] = reconcile.Source(source)
	}
	var indexes []reconcile.Index
	for _, d := range plan.Destinations {
		if d.Kind == config.Index {
			indexes = append(indexes, reconcile.Index{
				Name: d.Name, Target: d.Target.Index, Filter: d.Filter, Fingerprint: d.Fingerprint(), Redactor: &d.Section.Redactor,
			})
		}
	}
	return a.Reconciler.Prepare(sources, indexes)
}

// checkIndexable refuses an index whose source could not give it content.
func (p *Plan) checkIndexable() error {
	for _, source := range p.Sources {
		readable, ok := source.Adapter.(adapters.Readable)
		if ok && slices.ContainsFunc(p.Destinations, func(d PlannedDestination) bool {
			return d.Kind == config.Index && d.Filter != nil && d.Filter.HasSource(source.Name)
		}) {
			if err := readable.CheckIndexable(); err != nil {
				return err
			}
		}
	}
	return nil
}
