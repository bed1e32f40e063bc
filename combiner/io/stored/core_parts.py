"""What each class of the core stores in a model file."""

from combiner.parts import MEMBER, Part

# fmt: off
PARTS = [
    # The engine
    Part("combiner", "engine.estimator:Combiner",
         "estimators reliability rule correct_bias loss bounds cv time n_jobs random_state verbose "
         "pool_ chain_ probe_rows_"),
    Part("pool", "engine.pool:Pool", "schema members untested domain guard"),
    Part("schema", "engine.schema:Schema",
         "template given inputs encoded optional encoding levels time reduction"),
    Part("reduction", "engine.reduction:Reduction", "words_ kept_ axes_ names_"),
    Part("chain", "engine.chain:Chain", "stages stages_ evidence_ held_out_"),
    Part("evidence", "engine.evidence:Evidence", "reference usable positions fold_fits trend"),
    Part("prediction", "engine.prediction:Prediction",
         "rows usable stages scores weights correction spread shape decision"),
    Part("decided", "engine.prediction:Decided", "value candidates"),
    Part("shape", "engine.shape:Shape", "knots atoms chances"),
    Part("support", "engine.support:Support", "low high step is_given"),
    Part("spread", "engine.spread:Spread", "expected below above by_member"),
    # The stages
    Part("reliability", "engine.stages.reliability:Reliability",
         "estimators fallback scorers_ outputs_ panel_"),
    Part("scorer", "engine.stages.reliability:Scorer", "name estimator"),
    Part("weighting", "engine.stages.weighting:Weighting",
         "rule rule_ global_weights_ constant_blend_"),
    Part("correction", "engine.stages.correction:Correction",
         "penalties threshold fading shares_ box_ whitening_ coefficients_ trees_"),
    Part("expected_error", "engine.stages.expected_error:ExpectedError",
         "floor skew_share box_ by_context_ by_place_ index_ reach_ typical_ mean_ below_ above_"),
    Part("calibration", "engine.stages.calibration:Calibration", "ends_"),
    Part("bounds", "engine.stages.bounds:Bounds", "bounds moves support_ loss_"),
    Part("local_shape", "engine.stages.local_shape:LocalShape",
         "forest_share_ half_trusted atoms_ knots_ forest_"),
    Part("decision", "engine.stages.decision:Decision",
         "threshold loss_ global_weights_ shares_ shift_ least_ scores_ chances_"),
    # Surprises
    Part("domain", "engine.surprises.domain:Domain",
         "sentinels n_rows_ kinds_ gap_counts_ lone_counts_ learnt_gaps_ learnt_rarity_ median_ "
         "edges_ central_ tails_ outside_ suspect_ far_ subjects_ routine_ sample_"),
    Part("guard", "engine.surprises.guard:Guard", "domain imputer rehearsal covariance may_fail"),
    Part("imputer", "engine.surprises.imputation:Imputer",
         "draws level_scores_ centre_ limits_ scale_ conditionals_ ranks_"),
    Part("conditional", "engine.surprises.imputation:Conditional",
         "inputs model cuts residuals marginal grid values is_measured"),
    Part("rehearsal", "engine.surprises.rehearsal:Rehearsal",
         "power new_level_ beyond_ subjects_"),
    Part("quick_model", "kernels.quick_model:QuickModel", "slopes intercept trees share"),
    # Streams
    Part("stream", "engine.stream.stream:Stream",
         "chain bounds weighs corrects open_steps open_rows ties_ learner_ snapshot_ closed_ open_ "
         "given_scores_ next_position_"),
    Part("learner", "engine.stream.learner:Learner",
         "members step trend seed last chain tracker outlook rows_due steps_due"),
    Part("outlook", "engine.stream.outlook:Outlook", "bounds atoms shares chances choice shift"),
    Part("ledger", "engine.stream.ledger:Ledger",
         "X features predictions usable y times positions keys weights value scale constant "
         "p_values readings"),
    Part("tracker", "kernels.online.tracker:Tracker",
         "weighs corrects local_half_lives half_lives penalties horizon drift centre unit spread "
         "columns linear term_limit term_size wild_multiple weights correction scale to_slow "
         "to_recent lasting_to_linear lasting_to_slow transient member_error member_limit steps "
         "level latest"),
    Part("recent_weights", "kernels.online.weights:RecentWeights",
         "mlpol choice errors power covariance constant"),
    Part("recent_correction", "kernels.online.correction:RecentCorrection",
         "overall by_series by_inputs terms last_residual lasting ridges choice forest shrinkage"),
    Part("recent_scale", "kernels.online.scale:RecentScale",
         "typical mass regression floor largest_exponent scores targets log_level"),
    Part("recent_means", "kernels.online.recent_means:RecentMeans",
         "keep n_trees min_leaf guides span prior trees sums inputs values ages steps due"),
    Part("forgetting_ridge", "kernels.online.regression:ForgettingRidge",
         "keep penalties gram moment coefficients rows steps"),
    Part("shrinkage", "kernels.online.regression:Shrinkage", "product square variance share"),
    Part("mlpol", "kernels.online.aggregation:MLpol", "regret squares largest"),
    Part("ewa", "kernels.online.aggregation:EWA", "keep regret squares"),
    # What plugins use
    Part("column", "members:Column", "key"),
    Part("member", "members:Member", MEMBER),
    Part("encoding", "encoding:Encoding",
         "names_ kinds_ all_numbers_ empty_ as_text_ gap_columns_ fill_ centre_ scale_ cycles_ "
         "levels_"),
    Part("sample", "rows:Sample", "X features y sample_weight groups _indexes"),
    Part("reference", "evidence:Reference",
         "X features y sample_weight _indexes predictions members training folds groups parts "
         "times loss stopped seed n_jobs verbose"),
    Part("scores", "scores:Scores", "outputs panel predictions signed readings"),
    Part("loss", "losses:Loss", "function name low high"),
    Part("squared_error", "losses:SquaredError"),
    Part("quantile_forest", "kernels.quantile_forest:QuantileForest",
         "trees starts bins shares means n_classes"),
    Part("panel", "panel:Panel",
         "max_members members_ global_weights_ centre_ scale_ score_scales_"),
    Part("bounding_box", "kernels.bounding_box:BoundingBox", "middle width"),
    Part("neighbours", "kernels.neighbours:Neighbours", "points metric"),
    Part("trees", "kernels.trees:Trees", "roots feature threshold child depths values width"),
    # The conformal predictors
    Part("examples", "conformal.bags:Examples", "measure X y"),
    Part("calibration_scores", "conformal.calibration:CalibrationScores", "scores groups"),
    Part("difficulty", "conformal.difficulty:Difficulty", "scorer lowest typical power offset"),
    Part("nearest_neighbour_measure", "conformal.class_measures:NearestNeighbourMeasure",
         "points_ labels_ nearest_"),
    Part("network_measure", "conformal.class_measures:NetworkMeasure",
         "classifier gamma classifier_ classes_"),
    Part("posterior_measure", "conformal.class_measures:PosteriorMeasure",
         "classifier classifier_ classes_"),
    Part("posterior_tail_measure", "conformal.regression_measures:PosteriorTailMeasure",
         "regressor random_state pool_"),
    Part("residual_measure", "conformal.regression_measures:ResidualMeasure",
         "regressor distance reliability offset refit cv random_state difficulty_ ridge_ "
         "training_ pool_"),
    Part("conformal_classifier", "conformal.classifier:ConformalClassifier",
         "measure inductive calibration_size deleted max_fits random_state classes_ measure_ "
         "examples_ calibration_"),
    Part("full_conformal_regressor", "conformal.full:FullConformalRegressor",
         "estimator distance deleted measure grid max_fits random_state examples_ measure_"),
    Part("inductive_conformal_regressor", "conformal.inductive:InductiveConformalRegressor",
         "estimator reliability offset distance refit measure calibration_size cv grid max_fits "
         "random_state measure_ calibration_ targets_range_"),
    Part("ridge_conformal_regressor", "conformal.ridge.regressor:RidgeConformalRegressor",
         "alpha fit_intercept deleted two_tailed solution_"),
    Part("ridge_solution", "conformal.ridge.solution:RidgeSolution",
         "alpha fit_intercept x_offset y_offset design targets root coef residuals leverages "
         "n_solved tolerance"),
]
# fmt: on
