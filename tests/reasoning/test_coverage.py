"""What users of unified-thinking and map-think-do call by name must be there."""

from recurgent.tools.groups import Catalog

UNIFIED_THINKING = """
    analyze-correlation-vs-causation analyze-decision-timing analyze-perspectives analyze-temporal
    analyze-temporal-causal-effects analyze-trajectory apply-analogy assess-evidence branch-history
    build-causal-graph check-constraints check-syntax compare-time-horizons
    complete-reasoning-session create-checkpoint create-relationship decompose-argument
    decompose-problem detect-biases detect-blind-spots detect-contradictions
    detect-emergent-patterns detect-fallacies dual-process-think embed-multimodal
    evaluate-hypotheses execute-workflow export-session find-analogy focus-branch format-response
    generate-counter-arguments generate-counterfactual generate-hypotheses get-calibration-report
    get-causal-graph get-hallucination-report get-metrics get-recommendations got-aggregate
    got-explore got-finalize got-generate got-get-state got-initialize got-prune got-refine
    got-score history identify-optimal-timing import-session list-agent-tools list-branches
    list-checkpoints list-integration-patterns list-presets list-workflows make-decision
    perform-cbr-cycle probabilistic-reasoning process-evidence-pipeline prove prove-theorem
    recent-branches record-outcome record-prediction register-workflow research-with-search
    restore-checkpoint retrieve-similar-cases run-agent run-preset search search-knowledge-graph
    search-similar-thoughts search-trajectories self-evaluate sensitivity-analysis
    simulate-intervention start-reasoning-session store-entity synthesize-insights think validate
    verify-thought
"""


def test_every_tool_of_the_replaced_servers_is_listed():
    names, catalog = set(UNIFIED_THINKING.split()), Catalog()
    assert len(names) == 85
    assert names | {"map-think-do"} <= {*catalog}
    assert catalog["code-reasoning"] is catalog["map-think-do"]
    assert "code-reasoning" not in [*catalog]
