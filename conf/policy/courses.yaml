_target_: neuroevo.policies.bees.courses.CourseNetwork
