package main

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/app"
	"github.com/cmsgate/cmsgate/gateway/admin"
	"github.com/cmsgate/cmsgate/operate"
)

func (c *cli) syncCommand() *cobra.Command {
	return c.reconcileCommand(&cobra.Command{
		Use:               "sync SOURCE",
		Short:             "List all that a CMS has published, and correct what differs",
		ValidArgsFunction: c.completeSources,
	}, reconcileWords{
		report:  "The CMS lists %v live items; %v %v checked against it.",
		orphans: "items that the CMS no longer lists",
	})
}

// reconcileWords are what differs between sync and reindex.
type reconcileWords struct{ report, orphans string }

func (c *cli) reconcileCommand(cmd *cobra.Command, words reconcileWords) *cobra.Command {
	var request operate.ReconcileRequest
	var noWait bool
	cmd.Args = cobra.ExactArgs(1)
	cmd.Long = cmd.Short + ".\nIt waits for the work to end, and does that work itself if the gateway is stopped.\nThe exit code is 2 if some is left undone."
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if request.Force && !request.Prune {
			return errors.New("--force only has a meaning with --prune")
		}
		request.Name, request.Wait = args[0], !noWait
		var result operate.Reconciled
		err := c.connect(cmd, func(gateway app.Connection) (err error) {
			if gateway.Stopped != nil && request.Wait && !request.DryRun {
				stop := gateway.Stopped.StartDelivering(cmd.Context())
				defer func() { err = cmp.Or(stop(), err) }()
			}
			result, err = admin.Act[operate.Reconciled](cmd.Context(), gateway.Client, "/"+cmd.Name(), request, showProgress(cmd))
			return err
		})
		if err != nil {
			return err
		}
		return cmp.Or(show(cmd, result, words.describe), exitIf(result.Trouble != "", exitAttention))
	}
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "count, and change nothing")
	cmd.Flags().BoolVar(&request.Prune, "prune", false, "also remove "+words.orphans)
	cmd.Flags().BoolVar(&request.Force, "force", false, "prune even if that is a sharp shrinkage")
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "queue the work, and leave it to the gateway")
	return withJSON(cmd)
}

func (w reconcileWords) describe(p *printer, result operate.Reconciled) {
	verb := "queued to be"
	if result.DryRun {
		verb = "would be"
	}
	p.line(w.report, result.Listed, result.Queued, verb)
	if result.Pruned {
		p.line("Of %v, %v %v removed.", w.orphans, result.Orphans, verb)
	} else if result.Orphans > 0 {
		p.line("There are %v %v; --prune removes them.", result.Orphans, w.orphans)
	}
	if result.Trouble != "" {
		p.line("Not all is done: %v.", result.Trouble)
	}
}
