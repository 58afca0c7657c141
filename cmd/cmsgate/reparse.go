package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/operate"
)

func (c *cli) reparseCommand() *cobra.Command {
	return withJSON(&cobra.Command{
		Use:               "reparse [SOURCE]",
		Short:             "Parse unreadable deliveries again, after an upgrade",
		Long:              "Parse unreadable deliveries again, after an upgrade.\nThe exit code is 2 if some are still unreadable.",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: c.completeSources,
		RunE: func(cmd *cobra.Command, args []string) error {
			verdicts, err := act(c, cmd, "/reparse", operate.ReparseRequest{Source: strings.Join(args, "")}, summarise[operate.Admitted])
			return cmp.Or(err, exitIf(verdicts.Unreadable > 0, exitAttention))
		},
	})
}
