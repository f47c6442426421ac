package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kueue-spark/kueue-spark/cmd/kueue-spark/internal/find"
	"github.com/kueue-spark/kueue-spark/queue"
)

// completionTimeout keeps a cluster that does not answer from hanging the shell.
const completionTimeout = 3 * time.Second

// connection is kubectl's flags for choosing a cluster and a namespace.
type connection struct{ *genericclioptions.ConfigFlags }

func withoutNamespace(flags *genericclioptions.ConfigFlags) { flags.Namespace = nil }

func addConnectionFlags(cmd *cobra.Command, edits ...func(*genericclioptions.ConfigFlags)) connection {
	c := connection{genericclioptions.NewConfigFlags(true)}
	for _, edit := range edits {
		edit(c.ConfigFlags)
	}
	c.AddFlags(cmd.Flags())
	completeFlag(cmd, "context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		kubeconfig, _ := c.ToRawKubeConfigLoader().RawConfig() // Then there is nothing to offer.
		return slices.Sorted(maps.Keys(kubeconfig.Contexts)), cobra.ShellCompDirectiveNoFileComp
	})
	if c.Namespace != nil {
		completeFlag(cmd, "namespace", c.offer(func(ctx context.Context, cl client.WithWatch, _ string) (names []string) {
			var list corev1.NamespaceList
			_ = cl.List(ctx, &list) // As above.
			for _, ns := range list.Items {
				names = append(names, ns.Name)
			}
			return names
		}))
	}
	return c
}

// open returns a client and the chosen namespace.
func (c connection) open() (client.WithWatch, string, error) {
	ctrl.SetLogger(logr.Discard())
	restConfig, err := c.ToRESTConfig()
	if err != nil {
		return nil, "", err
	}
	namespace, _, err := c.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, "", err
	}
	cl, err := find.NewClient(restConfig)
	return cl, namespace, err
}

// offer completes a word with names from the cluster.
func (c connection) offer(list func(ctx context.Context, cl client.WithWatch, namespace string) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		c.Timeout = new(completionTimeout.String())
		if cl, namespace, err := c.open(); err == nil {
			names = slices.DeleteFunc(list(cmd.Context(), cl, namespace), func(name string) bool { return !strings.HasPrefix(name, typed) })
		}
		return slices.Compact(slices.Sorted(slices.Values(names))), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeName has cmd's one argument completed.
func completeName(cmd *cobra.Command, complete cobra.CompletionFunc) {
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

// completeJobs offers the queued jobs that are in one of phases, or with none given, all.
func (c connection) completeJobs(cmd *cobra.Command, phases ...queue.Phase) {
	completeName(cmd, c.offer(func(ctx context.Context, cl client.WithWatch, namespace string) (names []string) {
		jobs, _, _ := find.Query{Client: cl, Namespace: namespace}.Metadata(ctx) // Then there is nothing to offer.
		for _, job := range jobs {
			if phase := queue.PhaseOf(job.Labels); slices.Contains(phases, phase) || (phase != "" && len(phases) == 0) {
				names = append(names, job.Name)
			}
		}
		return names
	}))
}

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(name, complete) // The flag exists, and has no other.
}

// addChoice adds a flag that takes one of a few words, in any case.
func addChoice(cmd *cobra.Command, flag, shorthand, usage string, words ...string) *string {
	var chosen string
	cmd.Flags().FuncP(flag, shorthand, usage+oneOf(words), func(typed string) error {
		chosen = strings.ToLower(typed)
		if chosen != "" && !slices.Contains(words, chosen) {
			return errors.New("write " + oneOf(words))
		}
		return nil
	})
	completeFlag(cmd, flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
	return &chosen
}

func addOutputFlag(cmd *cobra.Command, formats ...string) *string {
	return addChoice(cmd, "output", "o", "The `format`: ", formats...)
}

func oneOf(words []string) string {
	last := len(words) - 1
	return strings.TrimPrefix(strings.Join(words[:last], ", ")+" or "+words[last], " or ")
}

// selection is kubectl's flags for choosing jobs.
type selection struct {
	selector      string
	allNamespaces bool
}

func (s *selection) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&s.selector, "selector", "l", "", "A label selector")
	cmd.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "Show the jobs of every namespace")
}

func (s *selection) labels() (labels.Selector, error) {
	selector, err := labels.Parse(s.selector)
	if err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	return selector, nil
}

// query returns the jobs that the flags and a command's arguments choose.
func (s *selection) query(c connection, args []string) (q find.Query, err error) {
	if q.Selector, err = s.labels(); err != nil {
		return q, err
	}
	q.Name = strings.Join(args, "")
	if q.Client, q.Namespace, err = c.open(); s.allNamespaces {
		q.Namespace = ""
	}
	return q, err
}
